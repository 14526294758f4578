import { setImmediate, setTimeout } from 'node:timers/promises';
import type { AnyActorRef, AnyTransitionDefinition } from 'xstate';
import { scopeOf } from '../roles/scope.ts';
import type { SystemEvent } from '../runtime/api/events.ts';
import type { Model, ModelReply, ModelRequest } from '../runtime/api/model.ts';
import { ChartDriver, chartAbove, driverOf } from '../runtime/charts/driver.ts';
import type { PendingEffect } from '../runtime/core/effects.ts';
import { Invocation } from '../runtime/core/invocation.ts';
import type { RoleInstance } from '../runtime/core/role-instance.ts';
import type { Chart } from '../runtime/core/session.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import { RoleSystem } from '../runtime/system.ts';
import { actorName } from '../runtime/xstate/describe.ts';
import * as xstate from '../runtime/xstate/internals.ts';
import { LooseClock } from './clock.ts';
import { type Effect, Held } from './held.ts';
import { type PossibleReply, resolveReply } from './replies.ts';
import { toModelReply } from './scripted.ts';

export type StageOptions = Pick<SystemOptions, 'hooks' | 'supervision' | 'logger' | 'inspect' | 'inspectText'>;

/** What only the checker asks for. */
export interface StageExtras extends Pick<SystemOptions, 'store'> {
  /** The stage of the process before, whose time, ids and events go on. */
  readonly after?: Stage;
  /** Whether a chart's plain promises are held as steps are. */
  readonly holdsPromises?: boolean;
  readonly onEvent?: (event: SystemEvent) => void;
  readonly onTransitions?: (chart: Chart, transitions: readonly AnyTransitionDefinition[]) => void;
}

export const MAX_STEPS_AT_ONCE = 20_000;
/** Transitions in a row. It is low since each may spawn a child, and XState copies them all every time. */
export const MAX_EVENTLESS = 500;
export const SPINNING = `took ${MAX_STEPS_AT_ONCE.toLocaleString('en-US')} steps with no effect between them`;

const QUICK_LOOKS = 20;

/** The real runtime, with every effect held, every model stood in for, and time and ids of its own. */
export class Stage {
  readonly clock: LooseClock;
  readonly system: RoleSystem;
  readonly events: SystemEvent[];
  /** All that have taken a step, ended ones too. */
  readonly charts = new Set<Chart>();
  /** The type of each event that a chart has taken, its own `raise` included. */
  readonly heard = new Set<string>();
  /** By the invocation or the actor of each, until its caller has been told. */
  readonly #effects = new Map<object, Held>();
  readonly #givenUpOn = new Set<object>();
  #steps = 0;
  #ids: number;

  constructor(options: StageOptions, { store, after, holdsPromises, onEvent, onTransitions }: StageExtras = {}) {
    const { hooks, supervision, logger, inspect, inspectText } = options;
    const clock = new LooseClock(after?.clock.now());
    this.clock = clock;
    this.events = after?.events ?? [];
    this.#ids = after ? after.#ids : 0;
    const ids = (): string => this.#newId();
    const standIn = (invocation: Invocation): Model => ({
      name: 'scripted',
      usdPerMillion: { input: 0, output: 0 },
      mediaTypes: ['*'],
      call: (request, { onText }) => {
        const [{ key }, name, place] = [invocation, request.label.action, placeOf(invocation)];
        return this.#hold({ kind: 'model', name, key, place, invocation, request, onText });
      },
    });
    // It is never called, since every call is stood in for.
    const model = standIn(undefined as never);
    this.system = new RoleSystem(
      { hooks, supervision, logger, inspect, inspectText, clock, ids, model, store },
      { standIn, keepsRuns: true, soon: queueMicrotask, gate: (effect, code) => this.#gate(effect, code) },
    );
    this.system.events$.subscribe((event) => {
      this.events.push(event);
      onEvent?.(event);
    });
    this.system.controls.chartWatchers.add((chart) => this.charts.add(chart));
    xstate.watchSystem(
      this.system.supervisor.actor,
      (actor) => holdsPromises && this.#holdIfPromise(actor),
      (actor, { type }, transitions) => {
        const chart = driverOf.get(actor);
        if (!chart) return;
        this.heard.add(type);
        onTransitions?.(chart as Chart, transitions);
        // A chart that spins never yields, so only a throw from inside it can end that.
        if (++this.#steps > MAX_STEPS_AT_ONCE) throw new Error(`its chart ${SPINNING}.`);
      },
    );
  }

  /** All whose callers have not been told, in the order in which they came. */
  get effects(): Held[] {
    const effects: Held[] = [];
    for (const [code, held] of this.#effects) {
      const isOver = held.phase === 'told' || (held.abandoned && (held.phase === 'finished' || held.effect.request));
      if (isOver) this.#effects.delete(code);
      else effects.push(held);
    }
    return effects;
  }

  /** Those that somebody waits for, and whose code is not under way. */
  get held(): Held[] {
    return this.effects.filter(({ phase, abandoned }) => phase !== 'running' && !abandoned);
  }

  get instances(): RoleInstance[] {
    const [chart] = this.charts;
    return [...(chart?.host.session.run?.roles ?? (chart?.host.instance ? [chart.host.instance] : []))];
  }

  /** The actors that the live charts have invoked or spawned, and that are not charts themselves. */
  get leaves(): AnyActorRef[] {
    const leaves: AnyActorRef[] = [];
    for (const { actor } of this.charts) {
      if (!actor || !isActive(actor)) continue;
      for (const child of xstate.childrenOf(actor.getSnapshot()))
        if (isActive(child) && !(driverOf.get(child) instanceof ChartDriver)) leaves.push(child);
    }
    return leaves;
  }

  /** With `streams`, the text also becomes the turn's partial reply, which only an interrupt shows. */
  answer(held: Held, given: PossibleReply, streams = false): void {
    const { request, onText } = held.effect;
    held.release((): ModelReply => {
      const reply = toModelReply(resolveReply(given, request as ModelRequest), () => this.#newId());
      if (streams) onText?.(reply.text);
      return reply;
    });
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
      // A tick comes once all promises have settled, and costs no turn of the event loop. A stored run uses ticks itself.
      await (looks === 0 && !this.system.runs.durable
        ? new Promise((resolve) => process.nextTick(resolve))
        : looks < QUICK_LOOKS
          ? setImmediate()
          : setTimeout(1));
      this.#steps = 0;
      const running = this.#running(anyActor && this.held.length + this.clock.pending === 0).filter(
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

  #running(anyActor: boolean): [code: object, name: string][] {
    const running: [object, string][] = [];
    const isHeld = (code: object): boolean => /^(waiting|finished)$/.test(this.#effects.get(code)?.phase ?? '');
    const look = ({ working }: Invocation): void => {
      for (const code of working) if (!isHeld(code)) running.push([code, placeOf(code)]);
    };
    for (const { turn } of this.instances) if (turn && !turn.running) look(turn.invocation);
    for (const actor of this.leaves) {
      const code = driverOf.get(actor);
      if (code instanceof Invocation) look(code);
      else if (!code && !isHeld(actor) && (anyActor || isPromise(actor))) running.push([actor, actor.id]);
    }
    // Code that ignores its signal goes on, and must not still be at it in the next schedule.
    for (const [code, held] of this.#effects)
      if (held.phase === 'running' && held.abandoned) running.push([code, held.title]);
    return running;
  }

  #gate<Value>({ kind, name, input, schema, invocation }: PendingEffect, code: () => unknown): Promise<Value> {
    const { key, parent, turn } = invocation;
    const scope = (): unknown => scopeOf(invocation, name);
    const effect = { kind, name, key, place: placeOf(invocation), input, schema, invocation, scope, code };
    const mayBeActor = kind === 'step' && !turn?.instance.role.stateless;
    const actor = mayBeActor && this.leaves.find((leaf) => leaf.id === name && driverOf.get(leaf) === parent);
    return this.#hold(actor ? { ...effect, ...describe(actor) } : effect);
  }

  #holdIfPromise(actor: AnyActorRef): void {
    const chart = chartAbove(actor);
    if (!chart || !isPromise(actor)) return;
    const key = chart.pathOf(actor.id);
    xstate.wrapPromise(actor, (code, given) =>
      this.#hold({ kind: 'promise', key, actor, ...describe(actor), scope: () => given, code }),
    );
  }

  #hold<Value>(effect: Effect): Promise<Value> {
    const held = new Held(effect);
    this.#effects.set(effect.invocation ?? (effect.actor as object), held);
    return held.news as Promise<Value>;
  }

  #newId(): string {
    return `id~${++this.#ids}`;
  }
}

/** Such as `Writer.Draft`, or the invoke id in a workflow's chart. */
function placeOf({ turn, key }: Invocation): string {
  const invoked = /([^/]*)@\d+(?!.*@\d)/.exec(key.slice(turn?.invocation.key.length))?.[1];
  return [turn?.instance.name, invoked].filter(Boolean).join('.');
}

/** An effect that is itself an actor of a chart. */
function describe(actor: AnyActorRef): Pick<Effect, 'name' | 'id' | 'place' | 'input'> {
  const { src, input } = xstate.makingOf(actor);
  const place = (chartAbove(actor) as Chart).host.instance?.name ?? '';
  return { name: actorName(actor.id, src), id: actor.id, place, input };
}

export const isPromise = (actor: AnyActorRef): boolean => xstate.isPromiseLogic(xstate.makingOf(actor).logic);

export const ID = /id~\d+/g;

export const isActive = (actor: AnyActorRef): boolean => actor.getSnapshot().status === 'active';
