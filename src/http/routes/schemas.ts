import { z } from 'zod';

export const MAX_PAGE = 100;

export const wholeNumber = (least: number, most = Number.MAX_SAFE_INTEGER) =>
  z.coerce.number().int().min(least).max(most);

export const Paging = z.object({ limit: wholeNumber(1, MAX_PAGE).default(20), offset: wholeNumber(0).default(0) });

export const TurnPaging = z.object({
  limit: wholeNumber(1, MAX_PAGE).default(MAX_PAGE).describe('How many turns.'),
  before: wholeNumber(1).optional().describe('As the page after this one gave it.'),
});

export const Before = z.int().optional().describe('Set if there are earlier turns. Pass it to read them.');

export const Waiting = z.object({
  wait: z.stringbool().default(false).describe('Answer only once it has ended, or waits for a person.'),
});

const time = z.number().describe('Milliseconds since 1970.');

export const Failure = z.object({ code: z.string(), message: z.string() });

export const File = z.strictObject({
  mediaType: z.string(),
  data: z.string().describe('Base64.'),
  name: z.string().optional(),
});

export const Message = z.object({
  id: z.string(),
  from: z.string(),
  to: z.array(z.string()).readonly().optional(),
  cause: z.string(),
  content: z.string(),
  data: z.unknown().optional(),
  files: z.array(File).readonly().optional(),
  replyId: z.string().optional(),
  interrupted: z.literal(true).optional(),
  capped: z.enum(['rounds', 'tokens']).optional(),
});

export const Wait = z.object({
  id: z.string(),
  name: z.string(),
  role: z.string().optional(),
  replyId: z.string().optional(),
  data: z.unknown().optional(),
  schema: z.unknown().optional().describe('The JSON Schema of the answer.'),
  callId: z.string().optional().describe('For an approval, the id of the tool call.'),
  expiresAt: time.optional(),
});

const Usage = z.object({
  turns: z.int(),
  calls: z.int(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedInputTokens: z.number().optional(),
  cacheWriteTokens: z.number().optional(),
  reasoningTokens: z.number().optional(),
  usd: z.number(),
});

export const RunStatus = z.enum(['active', 'done', 'failed', 'cancelled']);

export const RunSummary = z.object({
  id: z.string(),
  workflow: z.string(),
  status: RunStatus,
  createdAt: time,
  updatedAt: time,
});

const state = {
  cursor: z.int().describe('Events after this cursor are not part of this answer.'),
  messages: z.array(Message),
  waits: z.array(Wait),
  usage: Usage,
};

export const Run = RunSummary.extend({ ...state, output: z.unknown().optional(), error: Failure.optional() });

export const Turn = z.object({
  replyId: z.string(),
  status: z.enum(['queued', 'running', 'waiting', 'replied', 'interrupted', 'failed', 'cancelled']),
  reply: Message.optional(),
  error: Failure.optional(),
  waits: z.array(Wait).optional(),
});

export const ConversationSummary = z.object({ id: z.string(), role: z.string(), createdAt: time, updatedAt: time });

export const Conversation = z.object({
  id: z.string(),
  role: z.string(),
  ...state,
  turns: z.array(Turn).describe('Those that have not ended.'),
  error: Failure.optional().describe('Of the latest turn, if it failed or was cancelled.'),
});

export const Artifact = z.object({ id: z.string(), path: z.string(), uploaded: z.boolean() });
