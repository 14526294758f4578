import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import type { Invocation } from '../../runtime/invocation.ts';
import { digest } from '../../runtime/json.ts';
import { toMessage } from '../../runtime/message.ts';
import type { ToolCall } from '../../runtime/model.ts';
import type { Turn } from '../../runtime/turn.ts';

/** The causes of what an agent writes in its own memory. No hub ever gets these. */
export const TOOL_USE = 'ToolUse';
export const RECAP = 'Recap';

export interface Outcome {
  /** As the model is shown it. */
  readonly result: string;
  readonly failed?: true;
  /** The call handed the conversation over. */
  readonly handoff?: true;
}

/** The `data` of a `ToolUse` message. Calls and results are one message, so that nothing can part them. */
export interface ToolUse {
  readonly calls: readonly (ToolCall & Outcome)[];
  readonly echo?: Json;
}

const present = z.unknown().refine((value) => value !== undefined);
const ToolUseShape = z.object({
  calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: present, result: z.string() })).min(1),
});
const RecapShape = z.object({ before: z.number(), seen: z.number(), tokens: z.number().min(1).optional() });

// A caller can `observe` anything, also the memory of an earlier agent.
export const asToolUse = (data: unknown): ToolUse | undefined =>
  ToolUseShape.safeParse(data).success ? (data as ToolUse) : undefined;

export const asCut = (data: unknown): z.output<typeof RecapShape> | undefined => RecapShape.safeParse(data).data;

/** Remembered once, even if this invocation runs again after a resume. */
export function note(invocation: Invocation, cause: string, content: string, data: unknown): void {
  const turn = invocation.turn as Turn;
  const { member, replyId, speaker = member.name } = turn;
  const message = toMessage({ from: speaker, cause, content, data, replyId }, () => digest(invocation.key));
  member.remember(message, turn);
}
