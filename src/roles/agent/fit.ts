import type { FitInput, Recap } from '../../../machines/roles/agent.ts';
import { isFromBackup } from '../../model/fallback.ts';
import type { PromptMessage } from '../../runtime/api/model.ts';
import { estimateTokens } from '../../runtime/base/budget.ts';
import { isFromCaller } from '../../runtime/base/message.ts';
import { filesOf } from '../../runtime/base/prompt-files.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { callModel } from '../../runtime/scope/model-call.ts';
import type { Line } from './history.ts';
import { clipped, defused, describeCall, namesOf, spoken } from './lines.ts';
import { Persona } from './persona.ts';
import { beginView, View } from './view.ts';
import * as wording from './wording.ts';

/** Of the window. Room for the next turns keeps the start of the prompt the same for a while, so servers can cache it. */
const FILLED = 3 / 4;
const SUMMARY = 1 / 4;
const WORDS_PER_TOKEN = 1 / 2;
const MAX_SUMMARY_WORDS = 1000;

/** Leaves out the oldest lines. A summary takes in at most a window of them, and the chart comes back for the rest. */
export async function fit(invocation: Invocation, input: FitInput): Promise<{ recap?: Recap }> {
  const before = beginView(invocation, input.recap);
  const { seen } = before;
  const { recap: latest = { before: 0, seen, summary: '' } } = before;
  // What an earlier turn had not seen was spared by its recap, and must not now go unsummarized.
  const known = latest.seen === seen ? latest : { ...latest, before: Math.min(latest.before, latest.seen), seen };
  const halved = Math.ceil(Math.min(before.tokens, before.window) / 2 ** input.halvings);
  const smaller = input.halvings > 0 && {
    ...known,
    summary: clipped(known.summary, halved * SUMMARY),
    tokens: halved,
    ...(isFromBackup(input.refusal) && { forTurn: true as const }),
  };
  const recap = smaller || known;
  const view = smaller ? new View(before.turn, smaller) : before;

  const { window } = view;
  const summarize = Persona.of(view.turn.instance.role).settings.window?.summarize;
  const summaryGrowth = summarize ? Math.max(0, window * SUMMARY - estimateTokens(recap.summary.length)) : 0;
  const excess = view.tokens + summaryGrowth - window * FILLED;
  const dropped: Line[] = [];
  let freed = 0;
  for (const line of view.droppable) {
    if (freed >= excess || (summarize && freed > 0 && freed + line.tokens > window * FILLED)) break;
    dropped.push(line);
    freed += line.tokens;
  }

  const last = dropped.at(-1);
  if (!last && view.tokens >= before.tokens) return {};
  if (smaller) warnOfHalving(invocation, view.name, smaller);
  if (!last) return { recap };
  const summary = summarize ? await summaryOf(invocation, view, recap.summary, dropped) : recap.summary;
  return { recap: { ...recap, before: last.index + 1, summary } };
}

function warnOfHalving({ session, origin }: Invocation, name: string, { tokens, forTurn }: Recap): void {
  const [who, span] = forTurn ? ['A backup model', 'for this turn'] : ['The model', 'from now on'];
  const text = `${who} refused a prompt as too long, so ${name} tries a window of ${tokens} tokens ${span}.`;
  session.env.warn(text, { name: 'Warning', message: text, code: 'model' }, origin);
}

async function summaryOf(invocation: Invocation, view: View, earlier: string, lines: readonly Line[]): Promise<string> {
  const { name } = view;
  const tokens = view.window * SUMMARY;
  const words = Math.min(MAX_SUMMARY_WORDS, Math.ceil(tokens * WORDS_PER_TOKEN));
  const parts = [...(earlier ? [wording.summaryOfStart(defused(earlier))] : []), ...lines.map(transcriptOf)];
  const messages: PromptMessage[] = [
    { role: 'system', content: wording.summarize(name, words) },
    { role: 'user', content: parts.join('\n\n') },
  ];
  const request = { messages, label: { role: name, action: 'Summarize' } };
  const { text } = await callModel(invocation, request, { ...view.callOptions, quiet: true });
  return clipped(text.trim(), tokens) || earlier;
}

function transcriptOf({ message, own, prompt }: Line): string {
  const parts = prompt.map((part) => {
    const said = part.role === 'tool' ? `Result: ${part.content}` : part.content;
    const calls = (part.role === 'assistant' && part.toolCalls) || [];
    const called = calls.map((call) => `Calls ${describeCall(call)}`);
    return [said, namesOf(filesOf(part)), ...called].filter(Boolean).join('\n');
  });
  return own || isFromCaller(message) ? spoken(message.from, parts.join('\n')) : parts.join('\n');
}
