import pLimit from 'p-limit';
import type { Round } from '../../../machines/roles/agent.ts';
import { type ErrorRecord, recordError } from '../../runtime/api/errors.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
import { perform } from '../../runtime/core/effects.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { callTool } from './call-tool.ts';
import { note, type Outcome, TOOL_USE, type ToolUse } from './notes.ts';
import type { Persona } from './persona.ts';
import { beginView } from './view.ts';
import * as wording from './wording.ts';

const failure = (result: string): Outcome => ({ result, failed: true });
const failureOf = ({ message }: ErrorRecord): Outcome => failure(`Error: ${message}`);

const NOT_STARTED = failure(wording.NOT_STARTED);
const ABANDONED = failure(wording.ABANDONED);

/** Runs a round's tools. However it ends, the round is remembered, with one result for each call. */
export async function act(invocation: Invocation, { text, calls, echo }: Round): Promise<{ maxRounds: number }> {
  const { speaker, turn } = beginView(invocation);
  // It was streamed already, but perhaps in another process.
  turn.partial = text;
  const outcomes = calls.map(() => NOT_STARTED);
  const remember = (): void => {
    const use: ToolUse = { calls: withOneHandoff(speaker, calls, outcomes), echo };
    note(invocation, TOOL_USE, text, use);
  };

  const run = async (call: ToolCall, at: number): Promise<void> => {
    const { id, name } = call;
    const tool = speaker.kit.tools.get(name);
    let running: Invocation | undefined;
    // Set as each thing happens, not after the `await`: an interrupt may come in between.
    const set = (outcome: Outcome): void => {
      if (!invocation.ended) outcomes[at] = outcome;
    };
    const outcome = perform<Outcome>(invocation, {
      kind: 'tool',
      name: id,
      title: `the tool "${name}"`,
      code: tool?.run,
      idempotent: tool?.idempotent ?? false,
      started: (key) => ({ type: 'tool.started', key, call: { id, name, arguments: call.arguments } }),
      run(inner) {
        running = inner;
        set(ABANDONED);
        // A copy, since hooks and tools may change what they are given.
        return callTool(inner, speaker, { ...call, arguments: JSON.parse(JSON.stringify(call.arguments)) });
      },
      ended(key, { value, error }) {
        set(value ?? failureOf(error as ErrorRecord));
        // A call that was never approved must not read as one that may have run.
        if (invocation.ended && running?.effect?.paused) outcomes[at] = failure(wording.UNANSWERED);
        return { type: 'tool.ended', key, callId: id, name, result: value?.result, error };
      },
    });
    set(await outcome.catch((error) => failureOf(recordError(error))));
  };

  const forget = invocation.onEnd(remember);
  const { concurrency, maxRounds } = speaker.settings;
  await (calls.length > concurrency ? pLimit(concurrency).map(calls, run) : Promise.all(calls.map(run)));
  forget();
  if (!invocation.ended) remember();
  return { maxRounds };
}

/** The first hand-off holds. */
function withOneHandoff(speaker: Persona, calls: readonly ToolCall[], outcomes: readonly Outcome[]): ToolUse['calls'] {
  const first = calls[outcomes.findIndex(({ handoff }) => handoff)];
  const taker = first && speaker.kit.handoffs.get(first.name)?.role.name;
  return calls.map((call, at) => {
    const outcome = outcomes[at] as Outcome;
    return {
      ...call,
      ...(taker && outcome.handoff && call !== first ? failure(wording.alreadyHandedOver(taker)) : outcome),
    };
  });
}
