import type { AnyActorRef } from 'xstate';
import type { z } from 'zod';
import type { Result } from '../runtime/api/errors.ts';
import type { ModelRequest } from '../runtime/api/model.ts';
import type { Invocation } from '../runtime/core/invocation.ts';

export interface Effect {
  /** A `promise` is a chart's plain `fromPromise`. */
  readonly kind: 'model' | 'tool' | 'step' | 'promise';
  /** Of the tool, the step or the actor, or of the action that calls the model. */
  readonly name: string;
  /** Of the actor that it is, if it is one. */
  readonly id?: string;
  /** The same after a resume. */
  readonly key: string;
  /** Such as `Writer.Draft`. It is empty for an actor of the workflow's chart. */
  readonly place: string;
  readonly input?: unknown;
  /** Of a tool's arguments. */
  readonly schema?: z.ZodType;
  readonly request?: ModelRequest;
  readonly onText?: (text: string) => void;
  /** A promise has none, but its actor. */
  readonly invocation?: Invocation;
  readonly actor?: AnyActorRef;
  /** What its code gets after the input. */
  readonly scope?: () => unknown;
  readonly code?: () => unknown;
}

/** An effect that does nothing until it is told to: first to take place, and then to let its caller know. */
export class Held {
  readonly effect: Effect;
  /** What its caller awaits. */
  readonly news: Promise<unknown>;
  phase: 'waiting' | 'running' | 'finished' | 'told' = 'waiting';
  outcome: Result<unknown, unknown> | undefined;
  #resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;

  constructor(effect: Effect) {
    this.effect = effect;
    this.news = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  /** Nobody waits for it any more. */
  get abandoned(): boolean {
    const { invocation, actor } = this.effect;
    return invocation ? invocation.ended : actor?.getSnapshot().status !== 'active';
  }

  /** Such as `Writer.Draft: the step save`. */
  get title(): string {
    const { kind, name, place, request } = this.effect;
    if (!request) return `${place && `${place}: `}the ${kind} ${name}`;
    const { action, file } = request.label;
    // `think` is our own name for an agent's call. Recordings and `replies` know it by its label.
    return `${place.replace(/(?<=\.)think$/, (own) => action ?? own)}${file ? ` (${file})` : ''}: the model`;
  }

  async run(code = this.effect.code): Promise<void> {
    this.phase = 'running';
    try {
      this.outcome = { value: await code?.() };
    } catch (error) {
      this.outcome = { error };
    }
    this.phase = 'finished';
  }

  tell(outcome = this.outcome): void {
    this.phase = 'told';
    if (outcome && 'error' in outcome) this.#reject(outcome.error);
    else this.#resolve(outcome?.value);
  }

  /** Both at once. */
  release(code?: () => unknown): void {
    void this.run(code).then(() => this.tell());
  }
}
