import { z } from 'zod';
import type { MessageInput } from '../../machines/message.ts';

const name = z.string().min(1);

export const messageInputSchema: z.ZodType<MessageInput, MessageInput> = z.union(
  [
    z.string(),
    z.object({
      content: z.string(),
      from: name.optional(),
      to: z.union([name, z.array(name).readonly()]).optional(),
      cause: name.optional(),
      data: z.unknown().optional(),
    }),
  ],
  'expected a string, or an object whose `content` is a string',
);
