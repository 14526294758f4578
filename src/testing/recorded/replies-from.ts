import { UsageError } from '../../runtime/api/errors.ts';
import type { Label, ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import type { Store } from '../../runtime/store/store.ts';
import type { PossibleReply } from '../replies.ts';
import type { ScriptedReply } from '../scripted.ts';
import { keyOf } from '../text.ts';
import { pathOf } from './recorded.ts';
import { readRecording, replyOf } from './recording.ts';

interface Said {
  readonly label: Pick<Label, 'role' | 'action'>;
  readonly reply: ModelReply;
  /** How many rounds of tool calls its turn had before it. */
  readonly round: number;
}

/** Of a reply that calls tools. Tried in every round, three such would make tens of thousands of schedules. */
const rounds = new WeakMap<object, Set<number>>();

function roundOf(messages: readonly { readonly role: string }[]): number {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1);
  return turn.filter(({ role }) => role === 'assistant').length;
}

export const fitsRound = (reply: PossibleReply, { messages }: ModelRequest): boolean =>
  rounds.get(reply as object)?.has(roundOf(messages)) ?? true;

const inRecording = (file: string | URL): Said[] =>
  readRecording(pathOf(file)).flatMap(({ request: { label, messages }, reply }) =>
    reply ? { label, reply: replyOf(reply), round: roundOf(messages) } : [],
  );

async function inRun(store: Store, runId: string | undefined): Promise<Said[]> {
  if (typeof store?.read !== 'function' || typeof runId !== 'string')
    throw new UsageError(
      'invalid_argument',
      'repliesFrom() takes the path of a recording, or a store and the id of a run.',
    );
  if (!(await store.get(runId))) throw new UsageError('not_found', `The store has no run "${runId}".`);
  const counts = new Map<string, number>();
  return (await store.read(runId, 0)).flatMap((entry) => {
    const result = entry.private?.result;
    if (entry.type !== 'model.ended' || !result || 'error' in result) return [];
    const reply = result.value as unknown as ModelReply;
    const turn = `${entry.replyId} ${entry.label.action}`;
    const round = counts.get(turn) ?? 0;
    counts.set(turn, reply.toolCalls.length > 0 ? round + 1 : 0);
    return { label: entry.label, reply, round };
  });
}

/** What the models said in a recording or in a stored run, as the `replies` of `check` and `paths`. */
export function repliesFrom(recording: string | URL): Promise<Record<string, ScriptedReply[]>>;
export function repliesFrom(store: Store, runId: string): Promise<Record<string, ScriptedReply[]>>;
export async function repliesFrom(
  source: string | URL | Store,
  runId?: string,
): Promise<Record<string, ScriptedReply[]>> {
  const said = typeof source === 'string' || source instanceof URL ? inRecording(source) : await inRun(source, runId);
  const byName = new Map<string, Map<string, ScriptedReply>>();
  for (const { label, reply, round } of said) {
    const { text, finish } = reply;
    const toolCalls = reply.toolCalls.map(({ name, arguments: given }) => ({ name, arguments: given }));
    const made = toolCalls.length > 0 ? { toolCalls, text } : finish === 'length' ? { text, finish } : text;
    const name = `${label.role}.${label.action}`;
    const known = byName.get(name) ?? new Map();
    const one = known.get(keyOf(made)) ?? made;
    byName.set(name, known.set(keyOf(made), one));
    if (toolCalls.length > 0) rounds.set(one, (rounds.get(one) ?? new Set()).add(round));
  }
  return Object.fromEntries([...byName].map(([name, replies]) => [name, [...replies.values()]]));
}
