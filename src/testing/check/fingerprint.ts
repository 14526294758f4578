import type { AnyActorRef } from 'xstate';
import { digest } from '../../runtime/base/json.ts';
import { ChartDriver, driverOf } from '../../runtime/charts/driver.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import { childrenOf } from '../../runtime/xstate/internals.ts';
import { isActive } from '../stage.ts';
import { keyOf } from '../text.ts';
import { ANY_ID } from './history.ts';
import { isExtra } from './moves.ts';
import type { Schedule } from './schedule.ts';

const byId = (a: { id: string }, b: { id: string }): number => (a.id < b.id ? -1 : 1);

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** As `keyOf`, but a function or an instance of a class may hold what cannot be read, and so equals only itself. */
function exact(_: string, part: unknown): unknown {
  if (typeof part === 'number') return Number.isFinite(part) ? part : `${part}`;
  if (typeof part === 'bigint' || typeof part === 'symbol') return `${typeof part} ${part.toString()}`;
  if (Object(part) !== part || Array.isArray(part)) return part;
  const prototype = Object.getPrototypeOf(part);
  // Not by `Object.prototype`, of which Jest has two.
  if (!prototype || !Object.getPrototypeOf(prototype)) return part;
  if (part instanceof Map || part instanceof Set) return [...part];
  if (part instanceof Error) return { ...part, name: part.name, message: part.message };
  const object = part as object;
  if (!identities.has(object)) identities.set(object, ++identityCount);
  return { ...object, '': identities.get(object) };
}

/** Text that is the same for two values only if no code can tell them apart. */
export const exactKeyOf = (value: unknown): string => keyOf(value, exact);

function actorState(actor: AnyActorRef | undefined): unknown {
  if (!actor || !isActive(actor)) return 0;
  const snapshot = actor.getSnapshot();
  const { value, context, input, historyValue = {} } = snapshot;
  const remembered = Object.values<{ id: string }[]>(historyValue).map((nodes) => nodes.map(({ id }) => id));
  const children = childrenOf(snapshot).sort(byId);
  const chart = driverOf.get(actor);
  const delayed = chart instanceof ChartDriver && chart.delayedEvents;
  return [value, context, input, remembered, delayed, children.map((child) => [child.id, actorState(child)])];
}

/** The same for two schedules only if the same things can follow both. */
export async function fingerprintOf(schedule: Schedule): Promise<string> {
  const { stage, history, settings, session, restarts, ending } = schedule;
  const lines = session?.run?.transcript.lines() ?? [];
  const published = new Set(lines.map(({ message }) => message));
  const roleState = ({ id, chart, memory, turn }: RoleInstance): unknown => [
    id,
    actorState(chart.actor),
    memory.copy().map((message) => (published.has(message) ? message.id : message)),
    turn?.memoryLength,
    turn?.partial,
    history.turnsOf(id),
  ];
  const effects = stage.effects.map(({ effect, phase, abandoned }) =>
    exactKeyOf([history.stable(effect.key), phase, abandoned && [effect.input]]),
  );
  const text = exactKeyOf([
    schedule.inputIndex,
    lines,
    ending ? schedule.view : actorState(schedule.chart?.actor),
    stage.instances.sort(byId).map(roleState),
    effects.sort(),
    session?.ledger.turns,
    stage.clock.timing.key,
    stage.clock.timing.timers.map(({ ms }) => ms),
    session?.replaying,
    history.summary(settings.world !== undefined),
    restarts.summary,
    // An invariant may hold a run to less after a fault.
    Object.keys(settings.invariants).length > 0 && schedule.faults,
    await settings.world?.(),
  ]);
  // Ids are given out in the order of events, so they are numbered again in the order in which they stand here.
  const numbers = new Map<string, number>();
  const renumbered = (id: string): string =>
    id.includes('~') || history.ids.has(id) ? `#${numbers.get(id) ?? numbers.set(id, numbers.size).size - 1}` : id;
  return digest(text.replace(ANY_ID, renumbered));
}

/** Coarse on purpose, with no counter and no memory in it. When it comes round again, the run may be in a loop. */
export function shapeOf({ stage, chart, moves }: Schedule): string {
  const states = [chart, ...stage.instances.map((instance) => instance.chart)].map(
    (one) => one?.actor?.getSnapshot().value,
  );
  return JSON.stringify([states, moves.flatMap((move) => (isExtra(move) ? [] : move.label)).sort()]);
}
