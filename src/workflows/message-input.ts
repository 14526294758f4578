import { z } from 'zod';
import type { MessageInput } from '../../machines/message.ts';

const name = z.string().min(1);

const file = z.object({
  mediaType: z.string(),
  data: z.union([z.string(), z.instanceof(Uint8Array), z.instanceof(ArrayBuffer)]),
  name: z.string().optional(),
});

export const filesSchema = z.array(file).readonly().optional();

export const messageInputSchema: z.ZodType<MessageInput, MessageInput> = z.union(
  [
    z.string(),
    z.object({
      content: z.string(),
      from: name.optional(),
      to: z.union([name, z.array(name).readonly()]).optional(),
      cause: name.optional(),
      data: z.unknown().optional(),
      files: filesSchema,
    }),
  ],
  'expected a string, or an object whose `content` is a string',
);
