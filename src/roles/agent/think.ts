import type { z } from 'zod';
import type { Round, ThinkInput, Thought } from '../../../machines/roles/agent.ts';
import { readJson } from '../../model/json-reply.ts';
import { ModelError, OutputError, recordError } from '../../runtime/api/errors.ts';
import type { ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { toJson } from '../../runtime/base/json.ts';
import { jsonSchemaOf } from '../../runtime/base/validate.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { callModel } from '../../runtime/scope/model-call.ts';
import { clipped, defused, withoutTools } from './lines.ts';
import { note, RECAP } from './notes.ts';
import { untagged } from './untag.ts';
import { beginView, type View } from './view.ts';
import * as wording from './wording.ts';

const QUOTED_TOKENS = 1000;
/** Told to allow no tools, some servers pass a call on all the same, and some only stop parsing the model's calls. */
const CALL_AS_TEXT = /^\s*(?:<tool_call>|<function=|\[TOOL_CALLS\])/;

/** Makes one call of the model, and says what came of it. */
export async function think(invocation: Invocation, input: ThinkInput): Promise<Thought> {
  const view = beginView(invocation, input.recap);
  if (view.overflows) return { type: 'overflow' };
  let thought: Thought;
  try {
    const reply = await callModel(invocation, requestOf(view, input), view.callOptions);
    thought = read(reply, view.turn.output, input.capped);
  } catch (error) {
    const code = error instanceof ModelError && error.code;
    if (code === 'content_filter' && !invocation.ended)
      note(invocation, RECAP, '', { filtered: view.turn.memoryLength });
    if (code !== 'bad_tool_arguments') throw error;
    thought = mistake('', recordError(error).message);
  }
  // Only now, so that a message which no window can hold does not cost the agent all that came before it.
  if (input.recap && !invocation.ended) {
    const { summary, ...cut } = input.recap;
    note(invocation, RECAP, summary, cut);
  }
  return thought;
}

function requestOf(view: View, { capped, mistake }: ThinkInput): ModelRequest {
  const { kit, settings } = view.speaker;
  const { maxTokens, temperature } = settings;
  const { output } = view.turn;
  // A model that will not stop calling tools is shown nothing that looks like one.
  const toolless = capped && mistake !== undefined;
  const tools = toolless ? undefined : kit.specs;
  const messages = toolless ? withoutTools(view.prompt()) : view.prompt();
  if (capped) messages.push({ role: 'user', content: wording.NO_MORE_TOOLS });
  // With no placeholder for a reply that had no text: a small model would say it back.
  if (mistake?.text) messages.push({ role: 'assistant', content: defused(mistake.text) });
  if (mistake && mistake.problem !== wording.CALLED_PAST_CAP) {
    messages.push({ role: 'user', content: wording.correction(defused(mistake.problem)) });
  }
  return {
    messages,
    label: { role: view.name, action: settings.cause },
    tools,
    toolChoice: tools && capped ? 'none' : undefined,
    schema: output && jsonSchemaOf(output),
    maxTokens,
    temperature,
  };
}

function read(reply: ModelReply, output: z.ZodType | undefined, capped: boolean): Thought {
  const { text, toolCalls: calls, echo, finish } = reply;
  if (calls.length > 0 && !capped) return callsOf({ text: untagged(text), calls, echo });
  if (capped && (calls.length > 0 ? !text.trim() : CALL_AS_TEXT.test(text)))
    return mistake('', wording.CALLED_PAST_CAP);
  if (finish === 'length' && !text.trim()) return mistake(text, 'The token limit was reached before any answer.');
  try {
    const data = output && readJson(output, reply).raw;
    const limit = finish === 'length' ? 'tokens' : capped ? 'rounds' : undefined;
    return { type: 'reply', reply: { content: untagged(text), data, capped: limit } };
  } catch (error) {
    if (error instanceof OutputError) return mistake(text, error.message);
    throw error;
  }
}

/** Arguments that memory could not hold, such as 1e999, are refused before any tool has run. */
function callsOf(round: Round): Thought {
  try {
    toJson(round.calls, 'The tool calls');
    return { type: 'calls', round };
  } catch (error) {
    return mistake(round.text, recordError(error).message);
  }
}

const mistake = (text: string, problem: string): Thought => ({
  type: 'mistake',
  mistake: { text: clipped(text.trim(), QUOTED_TOKENS), problem: clipped(problem, QUOTED_TOKENS) },
});
