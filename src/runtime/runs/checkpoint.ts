import { randomUUID } from 'node:crypto';
import type { Definition } from '../api/runs.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Overrun, RoleSummary, Summary } from '../journal/entries.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import type { ActiveRun } from './active-run.ts';

/** A checkpoint is written after this many entries, or one for each message that it would hold if that is more. */
const MIN_ENTRIES = 200;
/** With no window it holds all the memory a second time, which pays only once the journal is slow to read. */
const MIN_ENTRIES_IF_WHOLE = 20_000;
const HANDLED_KEPT = 100;

/** Where an idle conversation stands. Nothing if it is not due, or if a replay would bring back more. */
export function summaryOf({ kind, replay, roles, session, journal, handled }: ActiveRun): Summary | undefined {
  const unsummed = journal.cursor - (replay.summary?.cursor ?? 0);
  if (kind !== 'role' || unsummed < MIN_ENTRIES || [...roles].some(({ busy }) => busy)) return undefined;
  const summaries = new Map<string, RoleSummary | undefined>();
  // A child's id has a slash, and it has ended with its turn.
  for (const id of replay.roles.keys()) if (!id.includes('/')) summaries.set(id, fromJournal(replay, id));
  for (const role of roles) summaries.set(role.id, fromRole(role));
  const size = [...summaries.values()].reduce(
    (sum, role) => sum + (role?.memory.length ?? Number.POSITIVE_INFINITY),
    0,
  );
  const isShort = summaries.get(session.name)?.earlier !== undefined;
  if (unsummed < Math.max(size, isShort || replay.summary ? 0 : MIN_ENTRIES_IF_WHOLE)) return undefined;
  return {
    cursor: journal.cursor,
    usage: session.ledger.usage(),
    handled: [...replay.handled, ...handled].slice(-HANDLED_KEPT),
    roles: Object.fromEntries(summaries) as Summary['roles'],
  };
}

function fromRole(instance: RoleInstance): RoleSummary | undefined {
  const { chart, role, memory, session } = instance;
  const idle = chart.summary;
  if (idle === null) return undefined;
  const earlier = instance === session.mainRole ? role.shorten?.(instance) : undefined;
  return { memory: memory.copy(memory.length, earlier?.count), earlier, idle };
}

/** Of a role that has not been asked since the resume. */
function fromJournal({ roles, charts }: ReplayState, id: string): RoleSummary | undefined {
  const { memory = [], open, base } = roles.get(id) ?? {};
  const hasSteps = charts.get(id)?.some((step) => step.kind === 'event' && step.event.type === 'TURN');
  return open?.size || hasSteps ? undefined : { memory, idle: base };
}

let ownId: string | undefined;
const processId = (): string => (ownId ??= randomUUID());
const definitionIds = new WeakMap<Definition, string>();

export function definitionId(definition: Definition): string {
  if (!definitionIds.has(definition)) definitionIds.set(definition, `${processId()}/${randomUUID()}`);
  return definitionIds.get(definition) as string;
}

/** A definition that this process has created again counts as different code, though its functions may read the same. */
export const mayBeLeftBy = (definition: Definition, overrun: Overrun): boolean =>
  !overrun.definition.startsWith(processId()) || overrun.definition === definitionId(definition);
