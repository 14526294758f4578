import type { StateValue } from 'xstate';
import type { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import type { Result } from '../api/errors.ts';
import { type ErrorRecord, recordError, reviveError, StoreError } from '../api/errors.ts';
import type { EventBody, SystemEvent } from '../api/events.ts';
import type { Model, ModelRequest } from '../api/model.ts';
import { markHandled } from '../base/async.ts';
import type { Private, StoredResult } from '../journal/entries.ts';
import type { Claims } from '../replay/claims.ts';
import type { Asked, Recorded } from '../replay/recorded.ts';
import { isOfTool } from '../replay/recorded.ts';
import type { EffectState } from './invocation.ts';
import { Invocation } from './invocation.ts';
import type { Chart } from './session.ts';

export interface Effect<Value> {
  readonly kind: 'model' | 'tool' | 'step';
  /** Tells it from the other effects of its invocation. */
  readonly name: string;
  /** For people. */
  readonly title: string;
  /** For a model call, what must be the same if its text has changed. */
  readonly likeness?: Pick<Asked, 'label' | 'schema'>;
  /** The user's function. */
  readonly code?: unknown;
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
  const name = `${effect.kind}:${effect.name}`;
  const { recorder } = caller.session;
  return markHandled(
    recorder.kind === 'durable' ? recall(caller, effect, name) : begin(caller, effect, caller.nextKey(name)),
  );
}

/** Gives what the journal has, or else begins the effect once that is safe. */
async function recall<Value>(caller: Invocation, effect: Effect<Value>, name: string): Promise<Value> {
  caller.throwIfEnded();
  const { claims, controls } = caller.session;
  const { after } = caller.sequencer;
  let key = caller.nextKey(name);
  while (claims?.adopted.has(key)) key = caller.nextKey(name);
  if (claims && caller.effect?.inHooks && !claims.work.get(key)) admitNewHook(caller, claims);
  const claim = claims?.claim(caller, { id: key, name: effect.title, ...effect.likeness });
  if (claim) key = await claim;
  const recorded = claims?.work.get(key);
  let past = recorded?.state;
  if (typeof past === 'object') return unwrap(past);
  // No pause is noted for an idempotent effect. A deploy may have made it otherwise, or removed its tool, as it waited.
  if (past === 'started' && !recorded?.once && !effect.idempotent && caller.session.waits.isOpenWithin({ key })) {
    past = 'paused';
  }

  const own = { key, task: caller.task };
  const inside = past === 'started' && !effect.idempotent ? [] : (claims?.unclaimed(own) ?? []);
  // A check of the store must not do again what was in flight.
  if (controls.replayOnly ? inside.some(({ wait, endedAt }) => wait && !endedAt) : inside.length > 0) {
    if (past === 'paused') claims?.reenter(key, effect.code);
  } else {
    claims?.waive(own);
    const cleared = caller.cleared();
    if (cleared) await cleared;
  }
  const { likeness, idempotent } = effect;
  const hidden = {
    once: !idempotent || undefined,
    ofHook: caller.ofHook,
    after: likeness && after,
    schema: likeness?.schema || undefined,
  };
  return begin(caller, effect, key, past, hidden);
}

/** A deploy may add a hook that has effects. They come before all that its tool has recorded, and would be held for ever. */
function admitNewHook(call: Invocation, claims: Claims): void {
  const unclaimed = claims.unclaimed(call);
  if (unclaimed.some(({ ofHook }) => ofHook) || !unclaimed.some(isOfTool)) return;
  (call.effect as EffectState).replayAgain = true;
  claims.waive(call);
}

function begin<Value>(
  caller: Invocation,
  effect: Effect<Value>,
  key: string,
  past?: Recorded['state'],
  hidden: Private = {},
): Promise<Value> {
  return new Promise((resolve, reject) => {
    caller.throwIfEnded();
    const { session, turn } = caller;
    const inDoubt = past === 'started' && !effect.idempotent;
    // A second intent would put a paused effect in doubt, though it has yet to pass its wait.
    if (!inDoubt && past !== 'paused') caller.emit(effect.started(key), () => hidden);

    const invocation = new Invocation(session, turn, key, caller);
    invocation.effect = { idempotent: effect.idempotent, paused: past === 'paused' };
    const forget = invocation.onEnd((reason) => {
      caller.emit(effect.ended(key, { error: recordError(reason) }));
      reject(reason);
    });
    const end = (outcome: Result<Value, unknown>): void => {
      if (invocation.ended) return;
      const replaying = session.claims?.returned(invocation, outcome);
      if (replaying) return void replaying.then(() => end(outcome)).catch(fail);
      const result: StoredResult =
        'error' in outcome
          ? { error: recordError(outcome.error) }
          : { value: session.recorder.storable(outcome.value, `the result of ${effect.name}`) as Json };
      forget();
      invocation.close();
      const cursor = caller.emit(effect.ended(key, 'error' in result ? result : (outcome as { value: Value })), () => ({
        result,
      }));
      if (past) session.run?.dropUnclaimed(invocation);
      const give = (): void => ('error' in outcome ? reject(outcome.error) : resolve(outcome.value));
      void (caller.turnOf(cursor)?.then(give) ?? give());
    };
    const fail = (error: unknown): void => end({ error });
    if (inDoubt) return fail(doubt(effect));
    run(effect, invocation)
      .then((value) => end({ value }))
      .catch(fail);
  });
}

async function run<Value>(effect: Effect<Value>, invocation: Invocation): Promise<Value> {
  const { session } = invocation;
  // In a replay the store has the intent already.
  await (session.replaying ? undefined : session.committed());
  invocation.throwIfEnded();
  return effect.run(invocation);
}

/** Calls the user's code of a step or a tool. The checker decides when that runs, and when its outcome is known. */
export function gated<Value>(effect: PendingEffect, code: () => Value | Promise<Value>): Value | Promise<Value> {
  const { gate } = effect.invocation.session.controls;
  return gate ? gate(effect, code) : code();
}

const doubt = ({ title }: Pick<Effect<unknown>, 'title'>): StoreError =>
  new StoreError(
    'in_doubt',
    `${title.replace('the', 'The')} was under way when the run stopped, so its outcome is unknown. It is not marked idempotent, so it was not run again.`,
  );

export function performStep<Value>(
  caller: Invocation,
  name: string,
  idempotent: boolean,
  run: Effect<Value>['run'],
  code: unknown = run,
): Promise<Value> {
  return perform(caller, {
    kind: 'step',
    name,
    title: `the step "${name}"`,
    code,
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
  readonly schema?: z.ZodType;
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
  /** Each run is suspended as soon as its code has claimed its journal, before anything new begins. */
  readonly replayOnly?: boolean;
  /** No run is suspended for having waited, which goes by real time. */
  readonly keepsRuns?: boolean;
  /** In place of `setImmediate`. */
  readonly soon?: (callback: () => void) => void;
}
