import type { StateValue } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import { type ErrorRecord, recordError, reviveError, StoreError } from '../api/errors.ts';
import type { EventBody, SystemEvent } from '../api/events.ts';
import type { Model, ModelRequest } from '../api/model.ts';
import { markHandled } from '../base/async.ts';
import type { Private, StoredResult } from '../journal/entries.ts';
import { Invocation } from './invocation.ts';
import type { Chart } from './session.ts';

export interface Effect<Value> {
  readonly kind: 'model' | 'tool' | 'step';
  /** Tells it from the other effects of its invocation. */
  readonly name: string;
  /** Whether it may run again when its outcome is in doubt. */
  readonly idempotent: boolean;
  /** Returns the event that is its intent. It may throw, to refuse the effect. */
  started(key: string): EventBody;
  run(invocation: Invocation): Value | Promise<Value>;
  /** Called once for each `started`, at once if the effect is abandoned. */
  ended(key: string, outcome: { readonly value?: Value; readonly error?: ErrorRecord }): EventBody;
}

export function unwrap<Value>(settled: StoredResult): Value {
  if ('error' in settled) throw reviveError(settled.error);
  return structuredClone(settled.value) as Value;
}

const MAX_REFUSALS = 1000;
const refusals = new WeakMap<Invocation, number>();

/** Code that tries again after every error would spin for ever once it is cancelled, and starve the whole process. */
function spinsAfterItsEnd(caller: Invocation): boolean {
  const count = (refusals.get(caller) ?? 0) + 1;
  refusals.set(caller, count);
  return count > MAX_REFUSALS;
}

/** The effect port: all I/O of a turn passes here, to be journaled, held by the checker, and cancelled. */
export function perform<Value>(caller: Invocation, effect: Effect<Value>): Promise<Value> {
  if (caller.ended && spinsAfterItsEnd(caller)) return new Promise(() => {});
  return markHandled(
    new Promise<Value>((resolve, reject) => {
      caller.throwIfEnded();
      const { session, turn } = caller;
      const key = caller.nextKey(`${effect.kind}:${effect.name}`);
      const past = session.run?.replay.effect(turn?.replyId, key);
      if (typeof past === 'object') return resolve(unwrap(past));
      if (session.run?.phase === 'draining' && !mayHoldUpAnother(caller))
        return resolve(caller.park(new Promise(() => {}), () => {}));
      const inDoubt = past === 'started' && !effect.idempotent;
      // A second intent would put a paused effect in doubt, though it has yet to pass its wait.
      if (!inDoubt && past !== 'paused')
        caller.emit(effect.started(key), effect.idempotent ? undefined : () => ({ once: true }));

      const invocation = new Invocation(session, turn, key, caller);
      invocation.effect = { idempotent: effect.idempotent, paused: past === 'paused' };
      const forget = invocation.onEnd((reason) => {
        caller.emit(effect.ended(key, { error: recordError(reason) }));
        reject(reason);
      });
      const settle = (value: Value | undefined, result: StoredResult): void => {
        forget();
        invocation.close();
        caller.emit(effect.ended(key, 'error' in result ? result : { value }), () => ({ result }));
      };
      const succeed = (value: Value): void => {
        if (invocation.ended) return;
        settle(value, { value: session.recorder.storable(value, `the result of ${effect.name}`) as Json });
        resolve(value);
      };
      const fail = (error: unknown): void => {
        if (invocation.ended) return;
        settle(undefined, { error: recordError(error) });
        reject(error);
      };
      if (inDoubt) fail(doubt(effect));
      else run(effect, invocation).then(succeed).catch(fail);
    }),
  );
}

/** Whether an effect that is under way may be waiting for this code, from around it or from another role. */
const mayHoldUpAnother = ({ ancestors, session, turn }: Invocation): boolean =>
  ancestors.some(({ effect }) => effect) ||
  [...(session.run?.roles ?? [])].some(({ awaited }) => turn && awaited?.has(turn));

async function run<Value>(effect: Effect<Value>, invocation: Invocation): Promise<Value> {
  await invocation.session.committed();
  invocation.throwIfEnded();
  return effect.run(invocation);
}

/** Calls the user's code of a step or a tool. The checker decides when that runs, and when its outcome is known. */
export function gated<Value>(effect: PendingEffect, code: () => Value | Promise<Value>): Value | Promise<Value> {
  const { gate } = effect.invocation.session.controls;
  return gate ? gate(effect, code) : code();
}

const doubt = ({ kind, name }: Pick<Effect<unknown>, 'kind' | 'name'>): StoreError =>
  new StoreError(
    'in_doubt',
    `The ${kind} "${name}" was under way when the run stopped, so its outcome is unknown. It is not marked idempotent, so it was not run again.`,
  );

export function performStep<Value>(
  caller: Invocation,
  name: string,
  idempotent: boolean,
  run: Effect<Value>['run'],
): Promise<Value> {
  return perform(caller, {
    kind: 'step',
    name,
    idempotent,
    run: (invocation) => gated({ kind: 'step', name, invocation }, () => run(invocation)),
    started: (key) => ({ type: 'step.started', key, name }),
    ended: (key, { error }) => ({ type: 'step.ended', key, name, error }),
  });
}

/** A step or a tool whose intent is recorded, and whose code has not begun. */
export interface PendingEffect {
  readonly kind: 'tool' | 'step';
  readonly name: string;
  /** Of a tool. */
  readonly input?: unknown;
  /** The effect's own, which ends if it is abandoned. */
  readonly invocation: Invocation;
}

export type PromptWatcher = (call: Invocation, request: ModelRequest) => void | Promise<void>;

/** How the checker and the viewer get inside a system. */
export interface Controls {
  /** Decides when each step and tool runs, or what happens in its place. */
  readonly gate?: <Value>(effect: PendingEffect, run: () => Value | Promise<Value>) => Promise<Value>;
  /** In place of every role's model, given the call's own invocation. */
  readonly standIn?: (invocation: Invocation) => Model;
  /** Called in the middle of each step of each chart, and when one resumes, so they may only take note of it. */
  readonly chartWatchers: Set<(chart: Chart, resumedIn?: StateValue) => void>;
  /** Called with each event of a session, before its listeners, and with what only a journal would get of it. */
  readonly eventWatchers: Set<(event: SystemEvent, hidden?: () => Private) => void>;
  /** Awaited with each request as the model gets it, after the hooks. */
  readonly promptWatchers: Set<PromptWatcher>;
  /** In place of `setImmediate`. */
  readonly soon?: (callback: () => void) => void;
}
