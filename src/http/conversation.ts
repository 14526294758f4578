import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { AttachmentInput, Message } from '../../machines/message.ts';
import type { InterruptOptions, Role } from '../runtime/api/roles.ts';
import type { Conversation, RunRecord } from '../runtime/api/runs.ts';
import { digest, toJson } from '../runtime/base/json.ts';
import { toMessage } from '../runtime/base/message.ts';
import { replyIdFor } from '../runtime/core/ask.ts';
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

export interface Told {
  readonly content: string;
  readonly data?: unknown;
  readonly files?: readonly AttachmentInput[];
  /** The same key is queued once. */
  readonly key?: string;
  /** Added to the caller's context. */
  readonly context?: object;
}

/** Whether the turn has ended, or waits for a person, or is queued behind one that does. */
export const restsAt =
  (replyId: string) =>
  (history: History): boolean =>
    history.exchanges.get(replyId)?.ended !== undefined || history.waits.length > 0;

export class ServedConversation extends Thread<Role> {
  readonly name: string;

  constructor(visit: Visit, role: Role, name: string, field = 'id') {
    super(visit, role, conversationId(role, visit.caller.owner, checked(ConversationName, name, field)));
    this.name = name;
  }

  /** Nothing for one that the program has opened under an id of its own. */
  static of(visit: Visit, { id, name: roleName }: RunRecord): ServedConversation | undefined {
    const role = visit.service.roles.get(roleName);
    const name = ConversationName.safeParse(id.split('/')[1]).data;
    if (!role || !name || conversationId(role, visit.caller.owner, name) !== id) return undefined;
    return new ServedConversation(visit, role, name);
  }

  /** Makes it if it is new. */
  async ensure(): Promise<RunRecord> {
    const found = await this.record();
    if (!found) await this.#open().ready;
    return found ?? ((await this.record()) as RunRecord);
  }

  /** Its end, from the earliest of these turns on. */
  tailFrom(...replyIds: readonly string[]): Promise<Tail> {
    return this.tail(({ exchanges }) => replyIds.every((replyId) => exchanges.has(replyId)));
  }

  async page(paged: Paged): Promise<Page> {
    return readPage(this.read, this.definition.name, (await this.record())?.cursor ?? 0, paged);
  }

  /** Resolves once the turn has ended, or it or one ahead of it waits for a person. */
  async rested(replyId: string): Promise<History> {
    return this.until(restsAt(replyId), (await this.tailFrom(replyId)).history);
  }

  /**
   * Resolves with the turn's reply id once the store has the message. With `anew`, a message that it has had is answered
   * again, and that turn and all later ones are taken back.
   */
  async tell(told: Told, anew = false): Promise<string> {
    const { service, id } = this;
    const { content, data, files, key = randomUUID() } = told;
    const message = toMessage({ id: key, content, data, files }, randomUUID);
    // While no worker takes them, messages pile up here and not in the journal.
    this.#refuseIfFull(service.inLine(`tell ${id}`));
    return service.inTurn(`tell ${id}`, async () => {
      const record = service.runs.turnsOf(this)?.record ?? (await this.record());
      let replyId = replyIdFor(record ? seedOf(record) : id, message) as string;
      const earlier = record && told.key !== undefined ? await this.#turnOf(message.id, replyId) : undefined;
      const isSame = ({ content, data, files }: Message): boolean =>
        isDeepStrictEqual([content, data, files], [message.content, message.data, message.files]);
      // A turn that has not begun has nothing to do again.
      if (earlier && isSame(earlier.message) && !(anew && (earlier.started || earlier.ended))) return earlier.replyId;
      if (earlier && !anew) {
        throw new Refusal('conflict', 'That key was used for another message. Use a new key for a new message.');
      }
      const { context } = this.visit.caller;
      const more = told.context ? { ...context, ...told.context } : context;
      if (earlier) replyId = digest(`${earlier.replyId}/again`);
      else if (record) this.#refuseIfFull(await this.#openTurns());
      await service.whileBusy(this, async () => {
        if (!earlier) return void (await this.#open().tell(message, { context: more }));
        await this.#takeBack(earlier);
        await this.command({ type: 'tell', replyId, message, context: toJson(more, '`context`'), once: true });
      });
      return replyId;
    });
  }

  /** Has it go on, if it has work and nobody drives it. */
  wake(): void {
    this.#open();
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

  /** The turn that answers a message that it has had. */
  async #turnOf(messageId: string, replyId: string): Promise<Exchange | undefined> {
    if (this.service.runs.turnsOf(this)?.has(replyId) === false) return undefined;
    const find = ({ exchanges }: History) =>
      [...exchanges.values()].findLast(({ message }) => message.id === messageId);
    const { history, entries } = await this.tail((now) => find(now) !== undefined);
    if (find(history) || !entries.some((entry) => entry.replyId === replyId)) return find(history);
    throw new Refusal('conflict', 'That message was taken back, when an earlier one was edited or answered again.');
  }

  async #takeBack({ replyId, cursor }: Exchange): Promise<void> {
    if (!this.service.runs.durable) {
      throw new Refusal('invalid_argument', 'To regenerate a reply or edit a message, the system needs a `store`.');
    }
    const { history } = await this.tailFrom(replyId);
    if (history.open.some((open) => open.cursor < cursor)) {
      throw new Refusal('conflict', 'An earlier message has yet to be answered.');
    }
    // Or a customer could make the role forget what staff had refused.
    for (const { wait, replyId: of = '' } of history.asked.values()) {
      if ((history.exchanges.get(of)?.cursor ?? 0) < cursor || this.mayAnswer(wait)) continue;
      throw new Refusal('forbidden', `That cannot be taken back, since "${wait.name}" was put to somebody else.`);
    }
    // The last first, so that none of them starts.
    for (const open of history.open.reverse()) await this.cancel(open.replyId);
    await this.service.runs.rewind(this, cursor);
  }

  #open(): Conversation {
    return this.service.system.open(this.definition, this.id, { owner: this.owner });
  }
}
