import type { AnyActorRef } from 'xstate';
import type { Message, MessageInput } from '../../../machines/message.ts';
import type { SystemEvent, Wait } from '../api/events.ts';
import type { Usage } from '../api/model.ts';
import type { AskOptions, InterruptOptions, RoleHandle, StopOptions } from '../api/roles.ts';
import { calledOff, markHandled } from '../base/async.ts';
import { toJson } from '../base/json.ts';
import { toMessage } from '../base/message.ts';
import { Broadcaster, GuardedObservable } from '../base/observable.ts';
import type { Invocation } from '../core/invocation.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { instances } from '../core/role-instance.ts';
import type { Turn } from '../core/turn.ts';
import { guardSubscribers } from '../xstate/internals.ts';
import type { Asking } from './ask.ts';
import { askRoleInstance, claimTurn, replyIdFor, stableId, submit } from './ask.ts';

export const interruptOptions = (given: string | InterruptOptions | undefined): InterruptOptions =>
  typeof given === 'string' ? { reason: given } : { reason: given?.reason, replyId: given?.replyId };

/** What `spawn` returns. */
export class LiveRoleHandle implements RoleHandle {
  readonly name: string;
  readonly #instance: RoleInstance;
  /** The code that spawned it, if a scope did. What is asked of it then goes through that code's journal. */
  readonly #spawner: Invocation | undefined;
  #tellPrefix: string | undefined;

  constructor(instance: RoleInstance, spawner?: Invocation) {
    this.name = instance.name;
    this.#instance = instance;
    this.#spawner = spawner;
    instances.set(this, instance);
  }

  get actor(): AnyActorRef {
    return guardSubscribers(this.#instance.chart.actor as AnyActorRef, this.#instance.session.env.listenerFailed);
  }

  readonly ask = ((message: MessageInput, options?: AskOptions): Promise<Message> =>
    this.#ask(message, options, {})) as RoleHandle['ask'];

  stream(message: MessageInput, options?: AskOptions): GuardedObservable<SystemEvent> {
    const { listenerFailed } = this.#instance.session.env;
    return new GuardedObservable(listenerFailed, (subscriber) => {
      const events = new Broadcaster<SystemEvent>(listenerFailed);
      let turn: Turn | undefined;
      events.values$.subscribe(subscriber);
      const onQueued = (queued: Turn): void => {
        turn = queued;
        if (subscriber.closed) turn.abort(calledOff());
      };
      this.#ask(message, options, { events, onQueued }).then(
        () => events.complete(),
        // An interrupted reply has no data for `output`, and the stream has shown that reply.
        (error) => (turn?.result && 'value' in turn.result ? events.complete() : events.error(error)),
      );
      return () => turn?.abort(calledOff());
    });
  }

  async tell(message: MessageInput, options?: AskOptions): Promise<{ replyId: string }> {
    const { session, id } = this.#instance;
    const code = this.#caller();
    if (!code) session.env.refuseIfStopping();
    this.#tellPrefix ??= code ? `${session.run?.seed}/${id}` : session.env.newId();
    const own = replyIdFor(this.#tellPrefix, message);
    const caller = claimTurn(this.#instance, message, options, {
      asked: false,
      code,
      replyId: own,
      once: own !== undefined,
    });
    const { replyId } = submit(this.#instance, message, options, caller instanceof Promise ? await caller : caller);
    return { replyId };
  }

  async observe(message: MessageInput): Promise<void> {
    const instance = this.#instance;
    const asker = this.#caller();
    instance.throwIfStopped();
    const newId = (): string =>
      (asker && stableId(asker, `observe:${instance.id}`, message)) ?? instance.session.env.newId();
    instance.observe(toMessage(message, newId));
  }

  async interrupt(given?: string | InterruptOptions): Promise<void> {
    const { reason, replyId } = interruptOptions(given);
    const turn = this.#instance.findTurn(replyId);
    const code = this.#caller();
    const { claims, replaying } = this.#instance.session;
    if (turn && code && replaying) {
      // Code that runs again meant an earlier turn than one which it has yet to ask for.
      if (claims?.unclaimed(code.task).some(({ id }) => id === turn.replyId)) return;
      await claims?.hold(code);
    }
    turn?.interrupt(reason);
  }

  async memory(): Promise<readonly Message[]> {
    return this.#instance.memory.copy();
  }

  async waiting(): Promise<readonly Wait[]> {
    return this.#instance.session.waits.list();
  }

  async answer(waitId: string, value: unknown): Promise<void> {
    this.#instance.session.waits.answer(waitId, toJson(value, 'An answer'));
  }

  async usage(): Promise<Usage> {
    return this.#instance.session.ledger.usage();
  }

  async stop({ drainMs = 0 }: StopOptions = {}): Promise<void> {
    const instance = this.#instance;
    const cancel = (): void => instance.supervisor.cancel(instance);
    if (drainMs > 0 && instance.busy) {
      const { clock } = instance.session.env;
      instance.mailbox.closed = true;
      const timer = clock.setTimeout(cancel, drainMs);
      await instance.drained();
      clock.clearTimeout(timer);
    }
    cancel();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #ask(message: MessageInput, options: AskOptions | undefined, caller: Asking): Promise<Message> {
    const { env } = this.#instance.session;
    const code = this.#caller();
    if (code) return markHandled(askRoleInstance(this.#instance, message, options, { ...caller, code }));
    return env.stopping
      ? Promise.reject(env.stoppedError())
      : askRoleInstance(this.#instance, message, options, caller);
  }

  /** The spawner, or once that has returned, the nearest code around it that has not. */
  #caller(): Invocation | undefined {
    return this.#spawner?.ancestors.find(({ ended }) => !ended) ?? this.#spawner;
  }
}
