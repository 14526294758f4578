import { CancelledError, UsageError } from '../api/errors.ts';
import type { TurnOutcome } from '../api/events.ts';
import { Queue } from '../base/queue.ts';
import { jsonSchemaOf, schemaFrom } from '../base/validate.ts';
import type { PastRole } from '../journal/replay-state.ts';
import type { RoleInstance } from './role-instance.ts';
import { Turn, type TurnRequest } from './turn.ts';

/** A role's turns that have not begun, in the order of arrival. */
export class Mailbox {
  readonly #instance: RoleInstance;
  readonly #queue = new Queue<Turn>();
  /** Turns that may be asked for again: those from before a resume, and those of a message with an id of its own. */
  #known: Map<string, Turn | undefined> | undefined;
  readonly #endedBefore: ReadonlyMap<string, TurnOutcome> | undefined;
  #closed = false;
  size = 0;

  constructor(instance: RoleInstance, past: PastRole | undefined) {
    this.#instance = instance;
    this.#endedBefore = past?.ended;
    for (const { started, memoryLength, action, output, asked = false, ...request } of past?.open.values() ?? []) {
      const turn = new Turn(instance, { ...request, asked, output: output && schemaFrom(output) });
      this.#push(Object.assign(turn, { started, memoryLength, action }));
      this.keep(turn.replyId, turn);
    }
  }

  get first(): Turn | undefined {
    // One that was called off stays in the queue until it comes to the front, since taking it out costs a search.
    while (this.#queue.peek()?.settlement) this.#queue.shift();
    return this.#queue.peek();
  }

  get full(): boolean {
    const { role, turn } = this.#instance;
    return role.mailbox !== undefined && this.size >= role.mailbox.limit && (this.size > 0 || turn !== undefined);
  }

  /** From now on it refuses callers, while what it has drains. */
  close(): void {
    this.#closed = true;
  }

  throwIfRefusing(): void {
    const { name, role } = this.#instance;
    if (this.#closed) throw new CancelledError('stopped', `${name} is being stopped.`);
    if (!this.full) return;
    throw new UsageError(
      'mailbox_full',
      `${name} has ${this.size} turns waiting, and a limit of ${role.mailbox?.limit}.`,
    );
  }

  add(request: TurnRequest): Turn {
    const { session } = this.#instance;
    const { message, asked, askedBy, context, output, hubs } = request;
    const turn = new Turn(this.#instance, request);
    const hidden = session.durable
      ? { asked, context, output: output && jsonSchemaOf(output), hubs: hubs?.map(nameOf) }
      : undefined;
    session.emit({ type: 'turn.queued', message, ...(askedBy && { askedBy }) }, turn, hidden);
    this.#push(turn);
    return turn;
  }

  take(): Turn | undefined {
    const turn = this.first;
    if (turn) this.size--;
    this.#queue.shift();
    return turn;
  }

  /** One of its turns has ended without having begun. */
  dropOne(): void {
    this.size--;
  }

  find(replyId: string): Turn | undefined {
    return this.#queue.find((turn) => turn.replyId === replyId && !turn.settlement);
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
    this.#queue.push(turn);
    this.size++;
  }
}

const nameOf = (hub: string | { name: string }): string => (typeof hub === 'string' ? hub : hub.name);
