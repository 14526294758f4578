import { setImmediate, setTimeout } from 'node:timers/promises';
import type { AnyActorRef, EventObject } from 'xstate';
import type { SystemEvent } from '../runtime/api/events.ts';
import type { Model, ModelReply, ModelRequest } from '../runtime/api/model.ts';
import { ChartDriver, driverOf } from '../runtime/charts/driver.ts';
import type { PendingEffect } from '../runtime/core/effects.ts';
import { Invocation } from '../runtime/core/invocation.ts';
import type { RoleInstance } from '../runtime/core/role-instance.ts';
import type { Chart } from '../runtime/core/session.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import { RoleSystem } from '../runtime/system.ts';
import { childrenOf, isPromiseLogic, makingOf } from '../runtime/xstate/internals.ts';
import { HeldClock } from './clock.ts';
import { type PossibleReply, resolveReply } from './replies.ts';
import { toModelReply } from './scripted.ts';

export type StageOptions = Pick<SystemOptions, 'hooks' | 'supervision' | 'logger' | 'inspect' | 'inspectText'>;

/** An effect that waits to be let through, or to be told how it ends. */
export interface Held extends Omit<PendingEffect, 'kind'> {
  readonly kind: PendingEffect['kind'] | 'model';
  /** Of the tool or step, or of the action that calls the model. */
  readonly name: string;
  /** Such as `Writer.Draft`. */
  readonly place: string;
  readonly request?: ModelRequest;
  /** Ends it as `instead` does, or with none, runs it. `ended` gets its value or its error before its caller does. */
  release(instead?: () => unknown, ended?: (outcome: unknown) => void): void;
}

export const MAX_STEPS_AT_ONCE = 20_000;
/** Transitions in a row. It is low since each may spawn a child, and XState copies them all every time. */
export const MAX_EVENTLESS = 500;
export const SPINNING = `took ${MAX_STEPS_AT_ONCE.toLocaleString('en-US')} steps with no effect between them`;

const QUICK_LOOKS = 20;

/** The real runtime, with every effect held, every model stood in for, and time and ids of its own. */
export class Stage {
  readonly clock = new HeldClock();
  readonly system: RoleSystem;
  readonly events: SystemEvent[] = [];
  /** All that have taken a step, ended ones too. */
  readonly charts = new Set<Chart>();
  /** The type of each event that a chart has taken, its own `raise` included. */
  readonly heard = new Set<string>();
  readonly #held = new Map<Invocation, Held>();
  readonly #givenUpOn = new Set<object>();
  #steps = 0;
  #ids = 0;

  constructor({ hooks, supervision, logger, inspect, inspectText }: StageOptions) {
    const { clock } = this;
    const ids = (): string => this.#newId();
    const standIn = (invocation: Invocation): Model => ({
      name: 'scripted',
      usdPerMillion: { input: 0, output: 0 },
      mediaTypes: ['*'],
      call: (request) => this.#hold({ kind: 'model', invocation, name: request.label.action, request }),
    });
    // It is never called, since every call is stood in for.
    const model = standIn(undefined as never);
    this.system = new RoleSystem(
      { hooks, supervision, logger, inspect, inspectText, clock, ids, model },
      { standIn, soon: queueMicrotask, gate: (effect, run) => this.#hold(effect, run) },
    );
    this.system.events$.subscribe((event) => this.events.push(event));
    // A chart that spins never yields, so only a throw from inside it can end that.
    const count = ({ type }: EventObject): void => {
      this.heard.add(type);
      if (++this.#steps > MAX_STEPS_AT_ONCE) throw new Error(`its chart ${SPINNING}.`);
    };
    this.system.controls.chartWatchers.add((chart) => {
      if (this.charts.size === 0) {
        chart.actor?.system.inspect(
          (event) =>
            event.type === '@xstate.microstep' && driverOf.get(event.actorRef as AnyActorRef) && count(event.event),
        );
      }
      this.charts.add(chart);
    });
  }

  /** In the order in which they came. */
  get held(): Held[] {
    return [...this.#held.values()].filter(({ invocation }) => !invocation.ended);
  }

  get instances(): RoleInstance[] {
    const [chart] = this.charts;
    return [...(chart?.host.session.run?.roles ?? (chart?.host.instance ? [chart.host.instance] : []))];
  }

  /** The actors that the live charts have invoked or spawned, and that are not charts themselves. */
  get leaves(): AnyActorRef[] {
    const actors = [...this.charts].flatMap(({ actor }) =>
      actor && isActive(actor) ? childrenOf(actor.getSnapshot()) : [],
    );
    return actors.filter((actor) => isActive(actor) && !(driverOf.get(actor) instanceof ChartDriver));
  }

  answer({ request, release }: Held, reply: PossibleReply): void {
    release((): ModelReply => toModelReply(resolveReply(reply, request as ModelRequest), () => this.#newId()));
  }

  /**
   * Waits until all code is at an effect, a timer or its end. Code that gets to none of them in the real time that
   * `patienceMs` gives it is not waited for again, and is returned by name. With `anyActor`, a callback or an
   * observable counts as such code, until an effect is held or a timer is set.
   */
  async settle(patienceMs: (name: string) => number, anyActor = false): Promise<string[]> {
    const start = performance.now();
    const late: string[] = [];
    for (let looks = 0; ; looks++) {
      await (looks < QUICK_LOOKS ? setImmediate() : setTimeout(1));
      this.#steps = 0;
      const running = [...this.#running(anyActor && this.held.length + this.clock.pending === 0)].filter(
        ([code]) => !this.#givenUpOn.has(code),
      );
      if (running.length === 0) return late;
      for (const [code, name] of running) {
        if (performance.now() - start < patienceMs(name)) continue;
        this.#givenUpOn.add(code);
        late.push(name);
      }
    }
  }

  /** Such as `Writer.Draft`, or the invoke id in a workflow's chart. */
  placeOf({ turn, key }: Invocation): string {
    const invoked = /([^/]*)@\d+(?!.*@\d)/.exec(key.slice(turn?.invocation.key.length))?.[1];
    return [turn?.instance.name, invoked].filter(Boolean).join('.');
  }

  *#running(anyActor: boolean): Generator<[object, string]> {
    const codes = this.instances.flatMap(({ turn }) => (turn && !turn.running ? [turn.invocation] : []));
    for (const actor of this.leaves) {
      const code = driverOf.get(actor);
      if (code instanceof Invocation) codes.push(code);
      else if (anyActor || isPromiseLogic(makingOf(actor).logic)) yield [actor, actor.id];
    }
    for (const code of codes.flatMap(({ working }) => working))
      if (!this.#held.has(code)) yield [code, this.placeOf(code)];
  }

  #hold<Value>(effect: Omit<Held, 'release' | 'place'>, run?: () => unknown): Promise<Value> {
    return new Promise((resolve, reject) => {
      const release: Held['release'] = (instead = run, ended) => {
        this.#held.delete(effect.invocation);
        const outcome = Promise.resolve().then(instead) as Promise<Value>;
        if (ended) outcome.then(ended, ended);
        outcome.then(resolve, reject);
      };
      this.#held.set(effect.invocation, { ...effect, place: this.placeOf(effect.invocation), release });
    });
  }

  #newId(): string {
    return `id~${++this.#ids}`;
  }
}

export const ID = /id~\d+/g;

export const isActive = (actor: AnyActorRef): boolean => actor.getSnapshot().status === 'active';
