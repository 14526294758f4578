import { z } from 'zod';

/** Servers leave a field out, or send null, or an empty string. All mean the same here. */
export const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
export const count = z.number().nullish().catch(undefined);
export const list = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const CallDelta = z.object({
  index: z.number().nullish(),
  id: text,
  function: z
    .object({
      name: text,
      arguments: z.union([text, z.record(z.string(), z.unknown()).transform((value) => JSON.stringify(value))]),
    })
    .nullish(),
  extra_content: z.json().optional(),
});

const Parts = z.array(z.object({ text })).transform((parts) => parts.map((part) => part.text).join(''));

const Delta = z.object({
  content: z.union([text, Parts]),
  refusal: text,
  reasoning: text,
  reasoning_content: text,
  reasoning_details: list(z.record(z.string(), z.json())),
  extra_content: z.json().optional(),
  tool_calls: list(CallDelta),
});

/** One event of a stream, or the whole body from a server that does not stream. */
export const Chunk = z.object({
  choices: list(
    z.object({ index: z.number().nullish(), delta: Delta.nullish(), message: Delta.nullish(), finish_reason: text }),
  ),
  usage: z
    .object({
      prompt_tokens: z.number(),
      completion_tokens: z.number(),
      total_tokens: count,
      prompt_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
      prompt_cache_hit_tokens: count,
      completion_tokens_details: z.object({ reasoning_tokens: count }).nullish(),
    })
    .nullish()
    .catch(undefined),
});

export type Chunk = z.output<typeof Chunk>;
export type Delta = z.output<typeof Delta>;
export type CallDelta = z.output<typeof CallDelta>;
