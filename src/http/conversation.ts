import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Attachment } from '../../machines/message.ts';
import type { InterruptOptions, Role } from '../runtime/api/roles.ts';
import type { Conversation, RunRecord } from '../runtime/api/runs.ts';
import { replyIdFor } from '../runtime/core/ask.ts';
import { seedOf } from '../runtime/store/store.ts';
import type { History } from './history.ts';
import { checked, Refusal } from './problems.ts';
import { tooMany } from './quota.ts';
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
  /** As `toFiles` gives them. */
  readonly files?: readonly Attachment[];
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

  /** Resolves with the turn's reply id once the store has the message. */
  async tell({ content, data, files, key, context: more }: Told): Promise<string> {
    const { service, id } = this;
    const message = { id: key ?? randomUUID(), content, data, files };
    const { queuedTurns } = service.settings.limits;
    const refuseIfFull = (ahead: number): void => {
      if (ahead > queuedTurns) throw tooMany(queuedTurns, 'queued turns in this conversation');
    };
    // While no worker takes them, messages pile up here and not in the journal.
    refuseIfFull(service.inLine(`tell ${id}`));
    return service.inTurn(`tell ${id}`, async () => {
      const record = service.runs.local(this)?.record ?? (await this.record());
      const replyId = replyIdFor(record ? seedOf(record) : id, message) as string;
      // The journal is read only if the role is not at hand, so that a long conversation costs no more for each turn.
      const mainRole = service.runs.local(this)?.session.mainRole;
      const history = !mainRole || mainRole.mailbox.knows(replyId) ? await this.history() : undefined;
      const earlier = history?.exchanges.get(replyId)?.message;
      if (earlier) {
        if (isDeepStrictEqual([earlier.content, earlier.data, earlier.files], [content, data, files])) return replyId;
        throw new Refusal('conflict', 'That key was used for another message. Use a new key for a new message.');
      }
      refuseIfFull(
        mainRole ? mainRole.mailbox.size + Number(mainRole.turn !== undefined) : (history?.open.length ?? 0),
      );
      const { context } = this.visit.caller;
      await service.whileBusy(this, () =>
        this.#open().tell(message, { context: more ? { ...context, ...more } : context }),
      );
      return replyId;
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

  #open(): Conversation {
    return this.service.system.open(this.definition, this.id, { owner: this.owner });
  }
}
