import type { ErrorRecord } from '../runtime/api/errors.ts';
import type { SystemEvent, TurnOutcome, Wait } from '../runtime/api/events.ts';
import type { Usage } from '../runtime/api/model.ts';
import type { RunPage, RunRecord } from '../runtime/api/runs.ts';
import { eventOf, withoutVoided } from '../runtime/journal/entries.ts';
import { ReplayState } from '../runtime/journal/replay-state.ts';
import { openWaits } from '../runtime/runs/offline.ts';
import type { Store } from '../runtime/store/store.ts';
import { describeWaits, resumeCommand, statusOf } from './advice.ts';
import { type Doubt, describeDoubts, doubtsOf } from './doubts.ts';
import type { StoreFlags } from './store.ts';
import { counted, safeLine } from './terminal.ts';

type Summary = Omit<RunRecord, 'context'>;

interface TurnLine {
  readonly replyId: string | undefined;
  readonly role: string | undefined;
  readonly status: TurnOutcome['status'] | 'open';
  readonly text: string;
}

interface Details extends Summary {
  readonly usage: Usage;
  readonly turns: readonly TurnLine[];
  readonly waits: readonly Wait[];
  readonly doubts: readonly Doubt[];
  readonly output?: unknown;
  readonly error?: ErrorRecord;
  /** The command that resumes it. */
  readonly resume?: string;
}

const SHOWN_TURNS = 50;

/** A caller's `context` is for tools alone. */
export const summaryOf = ({ context: _, ...summary }: RunRecord): Summary => summary;

function brief(value: unknown, length: number): string {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  const characters = [...safeLine(text.slice(0, length * 10))];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('');
}

/** Swedish dates are ISO's, but in local time. */
export const timeOf = (at: number): string => new Date(at).toLocaleString('sv-SE');

function table(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths?.[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** None for a journal that cannot be read, which `show` explains and which must not hide the other runs. */
const waitsOf = (store: Store, { id }: RunRecord): Promise<Wait[]> =>
  store
    .read(id, 0)
    .then((entries) => [...new ReplayState(entries).waits.values()])
    .catch(() => []);

export async function listing(store: Store, { runs, total }: RunPage): Promise<string> {
  if (total === 0) return 'No runs.';
  const rows: string[][] = [];
  for (const run of runs) {
    const { request, topic, dir, content } = Object(run.input);
    const about = brief(request ?? topic ?? dir ?? content ?? run.input, 40);
    // Only its journal tells a conversation that waits for a person from one that has nothing to do.
    const waits = statusOf(run) === 'idle' ? await waitsOf(store, run) : [];
    rows.push([safeLine(run.id), safeLine(run.name), statusOf(run, waits), timeOf(run.updatedAt), about]);
  }
  const rest = total > runs.length ? [`and ${total - runs.length} more; give --limit`] : [];
  return [...table([['ID', 'NAME', 'STATUS', 'UPDATED', 'INPUT'], ...rows]), ...rest].join('\n');
}

export const eventsOf = async (store: Store, { id }: RunRecord): Promise<SystemEvent[]> =>
  (await store.read(id, 0)).flatMap((entry) => eventOf(entry) ?? []);

export async function detailsOf(store: Store, record: RunRecord, flags: StoreFlags): Promise<Details> {
  const entries = await store.read(record.id, 0);
  const past = new ReplayState(entries);
  const turns = withoutVoided(entries).flatMap(({ type, replyId, role, roleId = '' }): TurnLine[] => {
    if (type !== 'turn.started') return [];
    const ended = past.roles.get(roleId)?.ended.get(replyId ?? '');
    const text = !ended ? '' : 'reply' in ended ? ended.reply.content : ended.error.message;
    return [{ replyId, role, status: ended?.status ?? 'open', text }];
  });
  const { output, error } = Object(past.ended);
  const [waits, resume] = [await openWaits(store, record.id, past), await resumeCommand(store, record, flags)];
  const doubts = await doubtsOf(store, record, entries);
  return { ...summaryOf(record), usage: past.usage, turns, waits, doubts, output, error, resume };
}

export function describe(run: Details, flags: StoreFlags): string {
  const { turns, calls, inputTokens, outputTokens, usd } = run.usage;
  const spent = [counted(turns, 'turn'), counted(calls, 'model call'), counted(inputTokens + outputTokens, 'token')];
  const facts = Object.entries({
    [run.kind === 'role' ? 'Conversation' : 'Run']: safeLine(`${run.id} (${run.name})`),
    Status: statusOf(run) === 'sleeping' ? `sleeping until ${timeOf(run.dueAt ?? 0)}` : statusOf(run, run.waits),
    Owner: brief(run.owner, 100),
    'Fork of': brief(run.forkedFrom?.at(-1), 100),
    Started: timeOf(run.createdAt),
    Updated: timeOf(run.updatedAt),
    Spent: [...spent, ...(usd > 0 ? [`$${usd.toFixed(4)}`] : [])].join(', '),
    Input: brief(run.input, 200),
    Output: brief(run.output, 200),
    Error: brief(run.error?.message, 400),
  }).filter(([, value]) => value !== '');
  const earlier = run.turns.length - SHOWN_TURNS;
  const lines = run.turns
    .slice(-SHOWN_TURNS)
    .map(({ replyId, role, status, text }) => [brief(replyId, 64), brief(role, 30), status, brief(text, 50)]);
  const parts = [
    table(facts),
    [...(earlier > 0 ? [`${counted(earlier, 'earlier turn')}; give --json`] : []), ...table(lines)],
    describeWaits(run.id, run.waits, flags),
    describeDoubts(run.id, run.doubts, flags),
    run.resume ? [`To continue: ${run.resume}`] : [],
  ];
  return parts.flatMap((part) => (part.length > 0 ? [part.join('\n')] : [])).join('\n\n');
}
