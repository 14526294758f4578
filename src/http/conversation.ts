import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { AttachmentInput, Message } from '../../machines/message.ts';
import type { InterruptOptions, Role } from '../runtime/api/roles.ts';
import type { Conversation, RunRecord } from '../runtime/api/runs.ts';
import { toJson } from '../runtime/base/json.ts';
import { toMessage } from '../runtime/base/message.ts';
import { replyIdFor } from '../runtime/scope/ask.ts';
import { seedOf } from '../runtime/store/store.ts';
import type { Exchange, History } from './history.ts';
import { checked, Refusal } from './problems.ts';
import { tooMany } from './quota.ts';
import { type Page, type Paged, readPage, type Tail } from './tail.ts';
import { Thread, type Visit } from './thread.ts';

export const ConversationName = z.string().regex(/^[\w.~-]{1,64}$/, 'expected 1 to 64 letters, digits or . _ ~ -');

/**
 * The id in the store of the conversation that a caller knows by `name`. Each owner has names of its own, so that
 * none can take another's or learn that it exists.
 */
export const conversationId = (role: Role, owner: string, name: string): string => `${role.name}/${name}/${owner}`;

/** The inverse. Nothing for a conversation that the program has opened under an id of its own. */
export function conversationName(roleName: string, owner: string, id: string): string | undefined {
  const name = ConversationName.safeParse(id.split('/')[1]).data;
  return name && conversationId({ name: roleName } as Role, owner, name) === id ? name : undefined;
}

export interface Told {
  readonly content: string;
  readonly data?: unknown;
  readonly files?: readonly AttachmentInput[];
  /** The same key is queued once. */
  readonly key?: string;
  /** Added to the caller's context. */
  readonly context?: object;
}

const isSame = (a: Message, b: Message): boolean =>
  isDeepStrictEqual([a.content, a.data, a.files], [b.content, b.data, b.files]);

export class ServedConversation extends Thread<Role> {
  readonly name: string;

  constructor(visit: Visit, role: Role, name: string, field = 'id') {
    super(visit, role, conversationId(role, visit.caller.owner, checked(ConversationName, name, field)));
    this.name = name;
  }

  /** Nothing for one that the program has opened under an id of its own. */
  static of(visit: Visit, { id, name: roleName }: RunRecord): ServedConversation | undefined {
    const role = visit.service.roles.get(roleName);
    const name = conversationName(roleName, visit.caller.owner, id);
    return role && name ? new ServedConversation(visit, role, name) : undefined;
  }

  /** Makes it if it is new. */
  async ensure(): Promise<RunRecord> {
    const found = await this.record();
    if (!found) await this.#open().ready;
    return found ?? ((await this.record()) as RunRecord);
  }

  /** Its end, from the earliest of these turns on. */
  async tailFrom(...replyIds: readonly string[]): Promise<Tail> {
    if (!(await this.record())) return this.tail();
    const cursors = await Promise.all(replyIds.map((replyId) => this.service.runs.store.locate(this.id, replyId)));
    const first = Math.min(...cursors.map((cursor) => cursor ?? Number.POSITIVE_INFINITY));
    return this.tail(() => false, first);
  }

  async page(paged: Paged): Promise<Page> {
    return readPage(this.read, this.definition.name, (await this.record())?.cursor ?? 0, paged);
  }

  /** Resolves once the turn has ended, or it or one ahead of it waits for a person. */
  async rested(replyId: string): Promise<History> {
    const rests = ({ exchanges, waits }: History): boolean =>
      exchanges.get(replyId)?.ended !== undefined || waits.some(this.isInTime);
    return this.until(rests, (await this.tailFrom(replyId)).history);
  }

  /**
   * Resolves with the turn's reply id once the store has the message. With `takeBack`, a message that it has had is
   * answered again.
   */
  async tell(told: Told, takeBack?: (earlier: Exchange) => Promise<void>): Promise<string> {
    const { service, id } = this;
    const { content, data, files, key = randomUUID() } = told;
    const message = toMessage({ id: key, content, data, files }, randomUUID);
    // While no worker takes them, messages pile up here and not in the journal.
    this.#refuseIfFull(service.inLine(`tell ${id}`));
    return service.inTurn(`tell ${id}`, async () => {
      const record = service.runs.turnsOf(this)?.record ?? (await this.record());
      const replyId = replyIdFor(record ? seedOf(record) : id, message) as string;
      const first = record && told.key !== undefined ? await service.runs.store.locate(id, replyId) : undefined;
      const earlier = first === undefined ? undefined : await this.#turnOf(key, first);
      // A turn that has not begun has nothing to do again.
      const stands = !takeBack || !(earlier?.started || earlier?.ended);
      if (earlier && stands && isSame(earlier.message, message)) return earlier.replyId;
      if (first !== undefined && !takeBack) {
        throw new Refusal('conflict', 'That key was used for another message. Use a new key for a new message.');
      }
      if (record && !earlier) this.#refuseIfFull(await this.#openTurns());
      const context = told.context ? { ...this.visit.caller.context, ...told.context } : this.visit.caller.context;
      return service.whileBusy(this, async () => {
        if (first === undefined) return (await this.#open().tell(message, { context })).replyId;
        if (earlier) await takeBack?.(earlier);
        const again = { replyId: randomUUID(), message, context: toJson(context, '`context`'), once: true };
        await this.command({ type: 'tell', ...again });
        return again.replyId;
      });
    });
  }

  /** With no id, the turn under way, which for a repeat would be the next one. Hence the key. */
  interrupt(options: InterruptOptions, key: string | undefined): Promise<void> {
    const { interrupts } = this.service;
    const interrupt = async (): Promise<void> => {
      if (await this.record()) await this.#open().interrupt(options);
    };
    if (key === undefined) return interrupt();
    const done = interrupts.get(this.id, key) ?? interrupt();
    interrupts.set(this.id, key, done);
    done.catch(() => interrupts.set(this.id, key, undefined));
    return done;
  }

  /** Unlike an interrupt, it leaves no reply. */
  cancel(replyId: string): Promise<void> {
    return this.command({ type: 'cancel', replyId });
  }

  #refuseIfFull(ahead: number): void {
    const { queuedTurns } = this.service.settings.limits;
    if (ahead > queuedTurns) throw tooMany(queuedTurns, 'queued turns in this conversation');
  }

  async #openTurns(): Promise<number> {
    return this.service.runs.turnsOf(this)?.open ?? (await this.tail()).history.open.length;
  }

  /** The latest turn that answers the message, which was first queued at that cursor. Nothing if it was discarded. */
  async #turnOf(messageId: string, first: number): Promise<Exchange | undefined> {
    const find = ({ exchanges }: History): Exchange | undefined =>
      [...exchanges.values()].findLast(({ message }) => message.id === messageId);
    return find((await this.tail((now) => find(now) !== undefined, first)).history);
  }

  #open(): Conversation {
    return this.service.system.open(this.definition, this.id, { owner: this.owner });
  }
}
