import type { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { Wait } from '../api/events.ts';
import type { WaitOptions } from '../api/scope.ts';
import { digest, toJson } from '../base/json.ts';
import { jsonSchemaOf, parse, schemaFrom } from '../base/validate.ts';
import { unwrap } from './effects.ts';
import type { Invocation } from './invocation.ts';
import type { Session } from './session.ts';

interface OpenWait {
  readonly wait: Wait;
  /** Those of a wait from before a resume are missing until its code has come to it again. */
  readonly schema?: z.ZodType;
  readonly resolve?: (answer: Json | undefined) => void;
  readonly invocation?: Invocation;
}

/** The questions that a session's code has put to people. */
export class Waits {
  readonly #session: Session;
  readonly #open = new Map<string, OpenWait>();
  /** Answers that came before the code was back at its wait. */
  readonly #early = new Map<string, Json | undefined>();

  constructor(session: Session) {
    this.#session = session;
    for (const wait of session.run?.replay.waits.values() ?? []) this.#open.set(wait.id, { wait });
  }

  list(): Wait[] {
    return [...this.#open.values()].map(({ wait }) => wait);
  }

  async wait(invocation: Invocation, name: string, { schema, data }: WaitOptions<z.ZodType>): Promise<unknown> {
    invocation.throwIfEnded();
    const { role, replyId } = invocation.origin;
    const id = digest(`${this.#session.run?.seed}/${invocation.nextKey(`wait:${name}`)}`);
    const past = this.#session.run?.replay.effect(replyId, id);
    let answer: unknown = typeof past === 'object' ? unwrap(past) : this.#early.get(id);
    if (typeof past !== 'object' && !this.#early.delete(id)) {
      const shown = { data: toJson(data, "A wait's data"), schema: schema && jsonSchemaOf(schema) };
      answer = await this.#pause(invocation, { id, name, role, replyId, ...shown }, schema);
    }
    invocation.throwIfEnded();
    this.#setPaused(invocation, false);
    await this.#session.committed();
    invocation.throwIfEnded();
    return schema ? parse(schema, answer, `The answer to "${name}"`, 'invalid_input') : answer;
  }

  answer(waitId: string, value: Json | undefined, answerKey?: string): void {
    const open = this.#open.get(waitId);
    if (!open) throw notWaiting(waitId);
    const { wait, resolve } = open;
    const schema = open.schema ?? (wait.schema && schemaFrom(wait.schema));
    if (schema) parse(schema, value, `The answer to "${wait.name}"`, 'invalid_input');
    this.#close(open, { value }, answerKey);
    if (resolve) resolve(value);
    else this.#early.set(waitId, value);
  }

  /** Those from before a resume whose turn has ended without coming to them again. */
  dropStale(replyId: string): void {
    for (const open of this.#open.values()) if (open.wait.replyId === replyId) this.#close(open);
  }

  #pause(invocation: Invocation, wait: Wait, schema: z.ZodType | undefined): Promise<Json | undefined> {
    if (!this.#open.has(wait.id)) invocation.emit({ type: 'wait.opened', wait });
    this.#setPaused(invocation, true);
    const answered = new Promise<Json | undefined>((resolve) => {
      this.#open.set(wait.id, { wait, schema, resolve, invocation });
    });
    return invocation.park(answered, () => {
      const open = this.#open.get(wait.id);
      if (open) this.#close(open);
    });
  }

  #close({ wait, invocation }: OpenWait, result?: { value: Json | undefined }, answerKey?: string): void {
    this.#open.delete(wait.id);
    const origin = { runId: this.#session.run?.id, role: wait.role, replyId: wait.replyId };
    const about = invocation?.turn ?? { origin };
    const answered = result !== undefined;
    this.#session.emit({ type: 'wait.closed', waitId: wait.id, answered }, about, () => ({ result, answerKey }));
  }

  #setPaused(invocation: Invocation, paused: boolean): void {
    for (const { effect, key } of invocation.ancestors) {
      if (!effect || effect.idempotent || effect.paused === paused) continue;
      effect.paused = paused;
      this.#session.recorder.note({ type: paused ? 'note.paused' : 'note.unpaused', key }, invocation.origin);
    }
  }
}

export const notWaiting = (waitId: string): UsageError =>
  new UsageError('not_found', `Nothing waits under the id "${waitId}". It may have been answered or called off.`);
