import { z } from 'zod';
import type { Attachment, Json, Message } from '../../../machines/message.ts';
import type { Recap } from '../../../machines/roles/agent.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
import { toMessage } from '../../runtime/base/message.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import type { Turn } from '../../runtime/core/turn.ts';

/** The causes of what an agent writes in its own memory. No hub ever gets these. */
export const TOOL_USE = 'ToolUse';
export const RECAP = 'Recap';

export interface Outcome {
  /** As the model is shown it. */
  readonly result: string;
  readonly files?: readonly Attachment[];
  readonly failed?: true;
  /** The call handed the conversation over. */
  readonly handoff?: true;
}

/** The `data` of a `ToolUse` message. Calls and results are one message, so that nothing can part them. */
export interface ToolUse {
  readonly calls: readonly (ToolCall & Outcome)[];
  readonly echo?: Json;
}

const RecapShape = z.object({
  before: z.number(),
  seen: z.number(),
  tokens: z.number().min(1).optional(),
  forTurn: z.literal(true).optional(),
});

// A caller can `observe` anything, also the memory of an earlier agent.
export function asToolUse({ cause, data }: Message<unknown>): ToolUse | undefined {
  const calls = cause === TOOL_USE && (data as Partial<ToolUse> | undefined)?.calls;
  return Array.isArray(calls) && calls.length > 0 && calls.every(isAnswered) ? (data as ToolUse) : undefined;
}

const isAnswered = (call: Partial<ToolCall & Outcome> | null): boolean =>
  typeof call?.id === 'string' &&
  typeof call.name === 'string' &&
  typeof call.result === 'string' &&
  'arguments' in call &&
  (call.files === undefined || (Array.isArray(call.files) && call.files.every(isFile)));

const isFile = (file: Partial<Attachment> | null): boolean =>
  typeof file?.mediaType === 'string' && typeof file.data === 'string';

export function asRecap({ cause, content, data }: Message): Recap | undefined {
  const cut = cause === RECAP ? RecapShape.safeParse(data).data : undefined;
  return cut && { ...cut, summary: content };
}

/** The other kind of recap: a content filter refused a prompt, which had so many messages of memory. */
export function asFiltered({ cause, data }: Message): number | undefined {
  const { filtered } = Object(cause === RECAP && data);
  return typeof filtered === 'number' ? filtered : undefined;
}

/** Its id is the turn's and the number of the chart's step, so a resume that runs the step again remembers it once. */
export function note(invocation: Invocation, cause: string, content: string, data: unknown): void {
  const { key } = invocation;
  const turn = invocation.turn as Turn;
  const { instance, replyId, speaker = instance.name } = turn;
  const id = `${replyId}-${key.slice(key.lastIndexOf('@') + 1)}`;
  instance.remember(
    toMessage({ from: speaker, cause, content, data, replyId }, () => id),
    turn,
  );
}
