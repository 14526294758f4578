// What every kind of server needs of a prompt. It is done after a call is journaled, so stored runs find their calls.
import type { Attachment } from '../../../machines/message.ts';
import type { ModelRequest, PromptMessage } from '../../runtime/api/model.ts';
import { estimatePrompt } from '../../runtime/base/budget.ts';
import { filesOf } from '../../runtime/base/prompt-files.ts';

const NO_TEXT = '(no text)';
const OPENING = '(The conversation begins.)';
const AFTER_RESULTS = 'I have the results of the tools.';

/** A refusal of the way in which JSON was asked for. */
export const ABOUT_JSON =
  /response.?(?:format|schema|mime)|(?:text|output|output_config).format|json.?(?:schema|object|mode)|structured.output|grammar|\bstrict\b/i;

export const mayCall = ({ tools = [], toolChoice }: ModelRequest): boolean => tools.length > 0 && toolChoice !== 'none';

export const dataUrl = ({ mediaType, data }: Attachment): string => `data:${mediaType};base64,${data}`;

export const fileName = ({ name, mediaType }: Attachment): string => name ?? `file.${mediaType.split('/')[1]}`;

const joined = (first: string, second: string): string => [first, second].filter(Boolean).join('\n\n');

// Many servers enforce a schema without showing it to the model, and some ignore it. It goes late in the prompt, so
// that a provider can still cache the start.
export function withSchema(request: ModelRequest): readonly PromptMessage[] {
  const { messages, schema } = request;
  if (!schema) return messages;
  const lead = mayCall(request) ? 'When you need no more tools, answer' : 'Answer';
  const ask = `${lead} with one JSON value and nothing else. It must be valid under this JSON Schema:\n${JSON.stringify(schema)}`;
  const at = messages.findLastIndex(({ role }) => role === 'user');
  const last = messages[at];
  return last
    ? messages.with(at, { ...last, content: joined(last.content, ask) })
    : [...messages, { role: 'user', content: ask }];
}

/** Most APIs take files from the user only. In a tool's result, some providers would send their base64 as text. */
export function withToolFilesApart(messages: readonly PromptMessage[]): PromptMessage[] {
  const files: Attachment[] = [];
  return messages.flatMap((message, at): PromptMessage[] => {
    if (message.role !== 'tool') return [message];
    const { files: own = [], ...result } = message;
    files.push(...own);
    if (files.length === 0 || messages[at + 1]?.role === 'tool') return [result];
    const content = `(The files in the results above: ${files.map(fileName).join(', ')}.)`;
    return [result, { role: 'user', content, files: files.splice(0) }];
  });
}

/**
 * One system message at most, and then the user and the assistant by turns, as the chat templates of Gemma and Mistral
 * demand. A round of tool calls is a part of the assistant's turn, which must end in words before the user speaks.
 */
export function alternating(messages: readonly PromptMessage[]): PromptMessage[] {
  const turns: PromptMessage[] = [];
  for (const given of messages) {
    const last = turns.at(-1);
    const isOpening = !last || last.role === 'system';
    const isUsers = given.role === 'system' && (!isOpening || filesOf(given).length > 0);
    const message: PromptMessage = isUsers ? { ...given, role: 'user' } : given;
    if (last?.role === message.role && last.role !== 'tool' && !hasCalls(last)) {
      const files = [...filesOf(last), ...filesOf(message)];
      const content = joined(last.content, message.content);
      turns[turns.length - 1] = { ...last, ...message, content, ...(files.length > 0 && { files }) };
      continue;
    }
    if (isOpening && message.role === 'assistant') turns.push({ role: 'user', content: OPENING });
    if (last?.role === 'tool' && message.role === 'user') turns.push({ role: 'assistant', content: AFTER_RESULTS });
    turns.push(message);
  }
  return turns.map((turn) =>
    /\S/.test(turn.content) || hasCalls(turn) || filesOf(turn).length > 0 ? turn : { ...turn, content: NO_TEXT },
  );
}

const hasCalls = (message: PromptMessage): boolean =>
  message.role === 'assistant' && Boolean(message.toolCalls?.length);

/** Servers refuse half a surrogate pair, and a name that a model made up, in every prompt that repeats them. */
export function wellFormed(request: ModelRequest): ModelRequest {
  const messages = request.messages.map((message): PromptMessage => {
    if (message.role !== 'assistant' || !message.toolCalls) return message;
    const named = (name: string): string => name.replace(/[^\w-]/g, '_').slice(0, 64);
    const isOffered = (name: string): boolean | undefined => request.tools?.some((tool) => tool.name === name);
    const toolCalls = message.toolCalls.map((call) =>
      isOffered(call.name) ? call : { ...call, name: named(call.name) },
    );
    return { ...message, toolCalls };
  });
  return whole({ ...request, messages });
}

function whole<Value>(value: Value): Value {
  if (typeof value === 'string') return value.replace(/\p{Surrogate}/gu, '\uFFFD') as Value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(whole) as Value;
  return Object.fromEntries(Object.entries(value).map(whole)) as Value;
}

/** Chinese and Japanese have no spaces, and hardly a token has more than three of their characters. */
const WORD = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]{1,3}|[^\P{L}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]+|\d+/gu;
const LEAST_WORDS = 500;
const LEAST_CONTEXT = 2048;
/** Only a thumbnail costs less. */
const LEAST_IMAGE_TOKENS = 50;

/**
 * Ollama cuts a prompt to its context, and ignores an image that its model cannot see, and says nothing of either. Only
 * its count tells, since every word is a token at least, and a context is nearly always a power of two.
 */
export function countWarning(model: string, request: ModelRequest, counted: number): string | undefined {
  const estimate = estimatePrompt(request);
  if (counted === 0 || counted >= estimate) return undefined;
  const words = request.messages.reduce((sum, { content }) => sum + (content.match(WORD)?.length ?? 0), 0);
  const images = request.messages.flatMap(filesOf).filter(({ mediaType }) => mediaType.startsWith('image/')).length;
  const count = `The server of "${model}" counted ${counted} tokens in a prompt of ${words} words`;
  const fillsAContext = counted >= LEAST_CONTEXT && Number.isInteger(Math.log2(counted)) && counted < estimate * 0.9;
  if (fillsAContext || (words >= LEAST_WORDS && counted < words * 0.9)) {
    return `${count}, so it has probably cut the prompt. Raise its context length, or give the agent a \`window\`.`;
  }
  if (images === 0 || counted >= words + images * LEAST_IMAGE_TOKENS) return undefined;
  return `${count} with an image, so it may have ignored the image. If the model has no vision, set \`mediaTypes: []\`.`;
}
