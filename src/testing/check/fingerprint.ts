import type { AnyActorRef } from 'xstate';
import { digest } from '../../runtime/base/json.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import { childrenOf } from '../../runtime/xstate/internals.ts';
import { timersKey } from '../clock.ts';
import { ID, isActive } from '../stage.ts';
import { keyOf } from '../text.ts';
import type { Schedule } from './schedule.ts';

const byId = (a: { id: string }, b: { id: string }): number => (a.id < b.id ? -1 : 1);

function actorState(actor: AnyActorRef | undefined): unknown {
  if (!actor || !isActive(actor)) return null;
  const snapshot = actor.getSnapshot();
  const { value, context, input, historyValue = {} } = snapshot;
  const remembered = Object.values<{ id: string }[]>(historyValue).map((nodes) => nodes.map(({ id }) => id));
  const children = childrenOf(snapshot).toSorted(byId);
  return [value, context, input, remembered, children.map((child) => [child.id, actorState(child)])];
}

/** The same for two schedules only if the same things can follow both. */
export async function fingerprintOf(schedule: Schedule): Promise<string> {
  const { stage, history, settings, session } = schedule;
  const { clock } = stage;
  const lines = session?.run?.transcript.lines() ?? [];
  const published = new Set(lines.map(({ message }) => message));
  const roleState = ({ id, chart, memory, turn }: RoleInstance): unknown => [
    id,
    actorState(chart.actor),
    memory.all.map((message) => (published.has(message) ? message.id : message)),
    turn?.memoryLength,
    history.turnsOf(id),
  ];
  const text = keyOf([
    schedule.inputIndex,
    lines,
    actorState(schedule.chart?.actor),
    stage.instances.toSorted(byId).map(roleState),
    schedule.promises.settled.map(({ name, event }) => [name, event]),
    session?.ledger.turns,
    timersKey([...clock.timers], clock.now(), clock.era),
    history.summary(settings.world !== undefined),
    await settings.world?.(),
  ]);
  // Ids are given out in the order of events, so they are numbered again in the order in which they stand here.
  const numbers = new Map<string, number>();
  return digest(text.replace(ID, (id) => `#${numbers.get(id) ?? numbers.set(id, numbers.size).size - 1}`));
}

/** Coarse on purpose, with no counter and no memory in it. When it comes round again, the run may be in a loop. */
export function shapeOf({ stage, chart, moves }: Schedule): string {
  const states = [chart, ...stage.instances.map((instance) => instance.chart)].map(
    (one) => one?.actor?.getSnapshot().value,
  );
  return JSON.stringify([states, moves.flatMap(({ label, fault }) => (fault ? [] : label)).sort()]);
}
