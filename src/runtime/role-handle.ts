import type { AnyActorRef } from 'xstate';
import type { Message, MessageInput } from '../../machines/message.ts';
import { askFrom, calledOff, replyIdFor, replyOf, stableId, submit, tell } from './asks.ts';
import { Broadcaster, GuardedObservable } from './broadcaster.ts';
import type { AskOptions, InterruptOptions, RoleHandle, StopOptions } from './contracts.ts';
import { UsageError } from './errors.ts';
import type { SystemEvent, Wait } from './events.ts';
import { handled } from './hooks.ts';
import type { Invocation } from './invocation.ts';
import { toJson } from './json.ts';
import type { Member } from './member.ts';
import { toMessage } from './message.ts';
import type { Usage } from './model.ts';
import { guardSubscribers } from './xstate.ts';

export const interruptOptions = (given: string | InterruptOptions | undefined): InterruptOptions =>
  typeof given === 'string' ? { reason: given } : { reason: given?.reason, replyId: given?.replyId };

export function memberOf(handle: RoleHandle): Member {
  const member = SpawnedRole.memberOf(handle);
  if (member) return member;
  throw new UsageError('invalid_argument', 'Expected a spawned role, which is what system.spawn(role) returns.');
}

/** What `spawn` returns. */
export class SpawnedRole implements RoleHandle {
  readonly name: string;
  readonly #member: Member;
  /** The code that spawned it, if a scope did. What is asked of it then goes through that code's journal. */
  readonly #spawner: Invocation | undefined;
  #tellPrefix: string | undefined;

  constructor(member: Member, spawner?: Invocation) {
    this.name = member.name;
    this.#member = member;
    this.#spawner = spawner;
  }

  static memberOf(handle: unknown): Member | undefined {
    return handle instanceof SpawnedRole ? handle.#member : undefined;
  }

  get actor(): AnyActorRef {
    return guardSubscribers(this.#member.chart.actor as AnyActorRef, this.#member.cast.runtime.listenerFailed);
  }

  readonly ask = ((message: MessageInput, options: AskOptions = {}): Promise<Message> => {
    const asker = this.#asker();
    if (asker) return handled(askFrom(asker, this.#member, message, options));
    try {
      this.#member.cast.runtime.refuseIfStopping();
      return replyOf(submit(this.#member, message, options, { asked: true }), options.output);
    } catch (error) {
      return Promise.reject(error);
    }
  }) as RoleHandle['ask'];

  stream(message: MessageInput, options: AskOptions = {}): GuardedObservable<SystemEvent> {
    const { runtime } = this.#member.cast;
    return new GuardedObservable(runtime.listenerFailed, (subscriber) => {
      if (!this.#spawner) runtime.refuseIfStopping();
      const events = new Broadcaster<SystemEvent>(runtime.listenerFailed);
      events.values$.subscribe(subscriber);
      const turn = submit(this.#member, message, options, { asked: true, events, context: this.#spawner?.context });
      turn.onSettled((settlement) => ('error' in settlement ? events.error(settlement.error) : events.complete()));
      return () => {
        if (!turn.settlement) turn.abort(calledOff());
      };
    });
  }

  async tell(message: MessageInput, options: AskOptions = {}): Promise<{ replyId: string }> {
    const { runtime } = this.#member.cast;
    const asker = this.#asker();
    if (!asker) runtime.refuseIfStopping();
    this.#tellPrefix ??= asker ? `${asker.cast.staging?.seed}/${this.#member.id}` : runtime.newId();
    const replyId =
      replyIdFor(this.#tellPrefix, message) ?? (asker && stableId(asker, `tell:${this.#member.id}`, message));
    return { replyId: tell(this.#member, message, options, { replyId, context: asker?.context }) };
  }

  async observe(message: MessageInput): Promise<void> {
    const member = this.#member;
    const asker = this.#asker();
    member.throwIfStopped();
    const newId = (): string =>
      (asker && stableId(asker, `observe:${member.id}`, message)) ?? member.cast.runtime.newId();
    member.observe(toMessage(message, newId));
  }

  async interrupt(given?: string | InterruptOptions): Promise<void> {
    const { reason, replyId } = interruptOptions(given);
    this.#member.findTurn(replyId)?.interrupt(reason);
  }

  async memory(): Promise<readonly Message[]> {
    return this.#member.memory.copy();
  }

  async waiting(): Promise<readonly Wait[]> {
    return this.#member.cast.waits.list();
  }

  async answer(waitId: string, value: unknown): Promise<void> {
    this.#member.cast.waits.answer(waitId, toJson(value, 'An answer'));
  }

  async usage(): Promise<Usage> {
    return this.#member.cast.ledger.usage();
  }

  async stop({ drainMs = 0 }: StopOptions = {}): Promise<void> {
    const member = this.#member;
    const cancel = (): void => member.supervisor.cancel(member);
    if (drainMs > 0 && member.busy) {
      const { clock } = member.cast.runtime;
      member.mailbox.close();
      const timer = clock.setTimeout(cancel, drainMs);
      await member.drained();
      clock.clearTimeout(timer);
    }
    cancel();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** The spawner, or once that has returned, the nearest code around it that has not. */
  #asker(): Invocation | undefined {
    return this.#spawner?.lineage.find(({ ended }) => !ended) ?? this.#spawner;
  }
}
