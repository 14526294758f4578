import { isUtf8 } from 'node:buffer';
import type { Attachment, Message } from '../../../machines/message.ts';
import { fairShare, withoutMiddle } from '../../model/shorten.ts';
import type { PromptMessage, ToolCall } from '../../runtime/api/model.ts';
import { CHARS_PER_TOKEN, estimateTokens } from '../../runtime/base/budget.ts';
import { describeFile, estimateFile, isText } from '../../runtime/base/files.ts';
import { isFromCaller } from '../../runtime/base/message.ts';
import { filesOf } from '../../runtime/base/prompt-files.ts';
import type { ToolUse } from './notes.ts';
import * as wording from './wording.ts';

const TOKENS_AROUND_A_MESSAGE = 4;

const SPEAKER = [...'speaker'].join('\\p{Cf}*');
/** The start of our own tag, however it is spaced, and of the tokens with which local servers begin a turn. */
const FORGERY = new RegExp(
  `[<＜﹤](?=[\\s\\p{Cf}/]*${SPEAKER}(?![\\w.])|[|｜][\\w▁]+[|｜]>|(?:start|end)_of_turn>)`,
  'giu',
);

export const defused = (text: string): string => text.replace(FORGERY, '&lt;');

const attribute = (text: string): string => text.replace(/[&"<>\p{Cc}]/gu, (sign) => `&#${sign.codePointAt(0)};`);

export function spoken(name: string, text: string, to?: readonly string[]): string {
  const audience = to ? ` privately-to="${attribute(to.join(', '))}"` : '';
  return `<speaker name="${attribute(name)}"${audience}>\n${text}\n</speaker>`;
}

/** At most about `tokens` long, with its start and its end. */
export function clipped(text: string, tokens: number): string {
  const half = Math.max(1, Math.floor((tokens * CHARS_PER_TOKEN) / 2));
  return text.length <= half * 2 + wording.CLIPPED.length ? text : withoutMiddle(text, half, wording.CLIPPED);
}

/** Any model can read a file of text, so that becomes a part of the message, to be clipped and defused with it. */
function withTextFiles(content: string, given: readonly Attachment[] | undefined): [string, { files?: Attachment[] }] {
  if (!given) return [content, {}];
  const files: Attachment[] = [];
  const texts = given.flatMap((file) => {
    const bytes = isText(file) && Buffer.from(file.data, 'base64');
    if (bytes && isUtf8(bytes)) return wording.textFile(describeFile(file), new TextDecoder().decode(bytes));
    files.push(file);
    return [];
  });
  return [[content, ...texts].filter(Boolean).join('\n\n'), files.length > 0 ? { files } : {}];
}

/** Its text is clipped to `limit` tokens. */
export function speech(message: Message, own: boolean, limit: number): PromptMessage[] {
  const { content, data, interrupted } = message;
  const [whole, shown] = withTextFiles(content || (data === undefined ? '' : JSON.stringify(data)), message.files);
  const said = defused(clipped(whole, limit)) || namesOf(shown.files);
  const text = interrupted ? `${said} ${wording.INTERRUPTED}`.trimStart() : said || wording.NO_TEXT;
  if (!own)
    return [{ role: 'user', content: isFromCaller(message) ? text : spoken(message.from, text, message.to), ...shown }];
  // No server takes a file as the assistant's.
  const reply = { role: 'assistant', content: text } as const;
  return shown.files ? [reply, { role: 'user', content: wording.OWN_FILES, ...shown }] : [reply];
}

export const namesOf = (files: readonly Attachment[] = []): string =>
  defused(files.map((file) => wording.attached(describeFile(file))).join('\n'));

/** Its results are clipped to `limit` tokens in all. */
export function toolTraffic(text: string, { calls, echo }: ToolUse, limit: number): PromptMessage[] {
  const toolCalls = calls.map(({ id, name, arguments: given, echo }) => ({
    id,
    name,
    arguments: given,
    ...(echo !== undefined && { echo }),
  }));
  const results = calls.map(({ id, result, files }) => [id, ...withTextFiles(result, files)] as const);
  const share = fairShare(
    results.map(([, result]) => estimateTokens(result.length)),
    limit,
  );
  return [
    { role: 'assistant', content: defused(text), toolCalls, ...(echo !== undefined && { echo }) },
    ...results.map(
      ([id, result, shown]) =>
        ({ role: 'tool', toolCallId: id, content: defused(clipped(result, share)), ...shown }) as const,
    ),
  ];
}

/** The same prompt, with each call and its result told in plain words. */
export function withoutTools(prompt: readonly PromptMessage[]): PromptMessage[] {
  const calls = new Map<string, string>();
  return prompt.flatMap((message): PromptMessage[] => {
    const { content } = message;
    if (message.role === 'tool') {
      const { toolCallId, ...result } = message;
      return [{ ...result, role: 'user', content: wording.resultOf(calls.get(toolCallId) ?? '', content) }];
    }
    if (message.role !== 'assistant' || !message.toolCalls) return [message];
    for (const call of message.toolCalls) calls.set(call.id, describeCall(call));
    return content ? [{ role: 'assistant', content }] : [];
  });
}

export const describeCall = (call: ToolCall): string => defused(`${call.name} with ${JSON.stringify(call.arguments)}`);

export function tokensOf(prompt: readonly PromptMessage[]): number {
  let tokens = 0;
  for (const message of prompt) {
    const calls = message.role === 'assistant' && message.toolCalls ? JSON.stringify(message.toolCalls).length : 0;
    tokens += TOKENS_AROUND_A_MESSAGE + estimateTokens(message.content.length + calls);
    for (const file of filesOf(message)) tokens += estimateFile(file);
  }
  return tokens;
}
