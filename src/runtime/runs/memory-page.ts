import { z } from 'zod';
import type { Message } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { RunRecord } from '../api/runs.ts';
import { parse } from '../base/validate.ts';
import type { Entry } from '../journal/entries.ts';
import { deepFreeze } from '../journal/replay-state.ts';
import type { Store } from '../store/store.ts';

const STRETCH = 500;

const Page = z.strictObject({ limit: z.int().min(1), before: z.string().optional() });

export type MemoryPage = z.output<typeof Page>;

export const checkPage = (page: MemoryPage): MemoryPage => parse(Page, page, 'The page');

const unknownMessage = (id: string): UsageError =>
  new UsageError('not_found', `The memory has no message with the id "${id}".`);

export function pageOf(memory: readonly Message[], page: MemoryPage | undefined): readonly Message[] {
  if (!page) return memory;
  const end = page.before === undefined ? memory.length : memory.findLastIndex(({ id }) => id === page.before);
  if (end < 0) throw unknownMessage(page.before as string);
  return Object.freeze(memory.slice(Math.max(0, end - page.limit), end));
}

const idOf = (message: Message | string): string => (typeof message === 'string' ? message : message.id);

/** Reads a conversation's journal backwards, only as far as the page needs. */
export async function readMemory(
  store: Store,
  { id, name }: RunRecord,
  { limit, before }: MemoryPage,
): Promise<readonly Message[]> {
  const isMemory = (entry: Entry): entry is Entry & { type: 'note.remembered' } =>
    entry.type === 'note.remembered' && entry.roleId === name;
  const page: (Message | string)[] = [];
  const voided = new Set<number>();
  let cursor =
    before === undefined
      ? undefined
      : await placeOf(store, id, before, (entry) => isMemory(entry) && idOf(entry.message) === before);
  while (cursor !== 1 && (page.length < limit || page.some((message) => typeof message === 'string'))) {
    const entries = await store.range(id, { before: cursor, limit: STRETCH, backwards: true });
    cursor = entries.at(-1)?.cursor ?? 1;
    for (const entry of entries) {
      for (const taken of entry.private?.voids ?? []) voided.add(taken);
      if (isMemory(entry) && !voided.has(entry.cursor) && page.length < limit) page.push(entry.message);
      // A note may have only the id of a message that an earlier entry holds.
      const held = 'reply' in entry ? entry.reply : 'message' in entry ? entry.message : entry.private?.message;
      const place = typeof held === 'object' ? page.indexOf(held.id) : -1;
      if (place >= 0) page[place] = held as Message;
    }
  }
  return deepFreeze(page.reverse() as Message[]);
}

/** The cursor at which the role last remembered it. Where turns were taken back, it may have done so before. */
async function placeOf(
  store: Store,
  runId: string,
  messageId: string,
  isIt: (entry: Entry) => boolean,
): Promise<number> {
  const first = await store.locate(runId, messageId);
  for (let after = (first ?? 0) - 1; after >= 0; after += STRETCH) {
    const entries = await store.read(runId, after, STRETCH);
    const found = entries.findLast(isIt);
    if (found) return found.cursor;
    if (entries.length < STRETCH) break;
  }
  throw unknownMessage(messageId);
}
