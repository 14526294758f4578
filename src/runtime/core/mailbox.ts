import { CancelledError, UsageError } from '../api/errors.ts';
import type { TurnOutcome } from '../api/events.ts';
import { jsonSchemaOf, schemaFrom } from '../base/validate.ts';
import type { PastRole } from '../journal/replay-state.ts';
import type { RoleInstance } from './role-instance.ts';
import { Turn, type TurnRequest } from './turn.ts';

/** A role's turns that have not begun, in the order of arrival. They are linked, so that any can leave at no cost. */
export class Mailbox {
  readonly #instance: RoleInstance;
  /** Turns that may be asked for again: those from before a resume, and those of a message with an id of its own. */
  #known: Map<string, Turn | undefined> | undefined;
  readonly #endedBefore: ReadonlyMap<string, TurnOutcome> | undefined;
  #last: Turn | undefined;
  first: Turn | undefined;
  size = 0;
  /** It refuses callers, while what it has drains. */
  closed = false;

  constructor(instance: RoleInstance, past: PastRole | undefined) {
    this.#instance = instance;
    this.#endedBefore = past?.ended;
    for (const { started, memoryLength, action, output, asked = false, ...request } of past?.open.values() ?? []) {
      if (!instance.session.run?.dormant.delete(request.replyId)) continue;
      const turn = new Turn(instance, { ...request, asked, output: output && schemaFrom(output) });
      this.#push(Object.assign(turn, { started, memoryLength, action }));
      this.keep(turn.replyId, turn);
    }
  }

  get full(): boolean {
    const { role, turn } = this.#instance;
    return role.mailbox !== undefined && this.size >= role.mailbox.limit && (this.size > 0 || turn !== undefined);
  }

  throwIfRefusing(): void {
    const { name, role } = this.#instance;
    if (this.closed) throw new CancelledError('stopped', `${name} is being stopped.`);
    if (!this.full) return;
    const text = `${name} has ${this.size} turns waiting, and a limit of ${role.mailbox?.limit}.`;
    throw new UsageError('mailbox_full', text);
  }

  add(request: TurnRequest): Turn {
    const { message, asked, askedBy, recorded, context, output, hubs } = request;
    const turn = new Turn(this.#instance, request);
    this.#instance.session.emit({ type: 'turn.queued', message, ...(askedBy && { askedBy }) }, turn, () => ({
      ...recorded,
      asked,
      context,
      output: output && jsonSchemaOf(output),
      hubs: hubs?.map((hub) => (typeof hub === 'string' ? hub : hub.name)),
    }));
    this.#push(turn);
    return turn;
  }

  remove(turn: Turn): Turn {
    const { ahead, behind } = turn;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.#last = ahead;
    turn.ahead = turn.behind = undefined;
    this.size--;
    return turn;
  }

  *[Symbol.iterator](): Iterator<Turn> {
    for (let turn = this.first; turn; turn = turn.behind) yield turn;
  }

  find(replyId: string): Turn | undefined {
    for (const turn of this) if (turn.replyId === replyId) return turn;
    return undefined;
  }

  keep(replyId: string, turn?: Turn): void {
    this.#known ??= new Map();
    this.#known.set(replyId, turn);
  }

  knows(replyId: string): boolean {
    return this.#known?.has(replyId) === true || this.#endedBefore?.has(replyId) === true;
  }

  /** The turn of that id from before a resume, or its outcome if it had ended. */
  recall(replyId: string): Turn | TurnOutcome | undefined {
    return this.#known?.get(replyId) ?? this.#endedBefore?.get(replyId);
  }

  #push(turn: Turn): void {
    turn.ahead = this.#last;
    if (this.#last) this.#last.behind = turn;
    else this.first = turn;
    this.#last = turn;
    this.size++;
  }
}
