import { type AnyActorRef, fromCallback, fromPromise } from 'xstate';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { type Stage, type SubscriptionInput, subscriptionMachine } from '../../../machines/runtime/subscription.ts';
import { sleep } from '../api/clock.ts';
import { type RolechartError, recordError } from '../api/errors.ts';
import type { EventBody } from '../api/events.ts';
import type { AskOptions } from '../api/roles.ts';
import type { Trigger, TriggerBuffer } from '../api/triggers.ts';
import { toMessage } from '../base/message.ts';
import { askRoleInstance } from '../core/ask.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Child } from '../supervisor/supervisor.ts';
import { createChild, ownerOf, parentOf, relay, stopActor } from '../xstate/internals.ts';
import { type DropReason, type OpenTrigger, openTrigger } from './source.ts';

export interface SubscriptionPlan {
  readonly id: string;
  readonly instance: RoleInstance;
  readonly trigger: Trigger<MessageInput>;
  readonly callback: (reply: Message, input: MessageInput) => unknown;
  readonly ask: Omit<AskOptions, 'signal'>;
  readonly buffer: TriggerBuffer;
  readonly backoff: SubscriptionInput['backoff'];
  readonly onFailure: (error: unknown) => void;
}

/** A generator that is stuck in an `await` cannot be made to finish, so the wait for it has an end. */
const RELEASE_MS = 1000;

const ownerAbove = (self: AnyActorRef): RoleSubscription => ownerOf(parentOf(self) ?? self) as RoleSubscription;

const machine = subscriptionMachine.provide({
  actors: {
    trigger: fromCallback(({ self }) => ownerAbove(self).openTrigger()),
    room: fromPromise(({ self }) => ownerAbove(self).room()),
    pull: fromPromise(({ self, signal }) => ownerAbove(self).pull(signal)),
    ask: fromPromise(({ self, signal }) => ownerAbove(self).ask(signal)),
    callback: fromPromise(({ self }) => ownerAbove(self).callBack()),
    pause: fromPromise(({ self, input, signal }) =>
      sleep(ownerAbove(self).instance.session.env.clock, input.ms, signal),
    ),
  },
  actions: {
    report: ({ self }, { stage, error }) => (ownerOf(self) as RoleSubscription).report(stage, error),
  },
});

/** The hands of the subscription chart. Items and replies stay here, out of the chart's context. */
export class RoleSubscription implements Child {
  readonly id: string;
  readonly instance: RoleInstance;
  /** Resolves when it has ended and its trigger is released. */
  readonly ended: Promise<void>;
  readonly #plan: SubscriptionPlan;
  #actor: AnyActorRef | undefined;
  #trigger: OpenTrigger<MessageInput> | undefined;
  #released: Promise<unknown> = Promise.resolve();
  #item: MessageInput = '';
  #reply: Message | undefined;
  #onEnded!: () => void;

  constructor(plan: SubscriptionPlan) {
    this.id = plan.id;
    this.instance = plan.instance;
    this.#plan = plan;
    this.ended = new Promise((resolve) => {
      this.#onEnded = resolve;
    });
  }

  start(parent: AnyActorRef): void {
    const { trigger, backoff } = this.#plan;
    const input: SubscriptionInput = { restartable: typeof trigger === 'function', backoff };
    this.instance.onStop ??= new Set();
    this.instance.onStop.add(this.#roleStopped);
    this.#emit({ type: 'subscription.started', subscriptionId: this.id });
    this.#actor = createChild(machine, { parent, id: this.id, input, owner: this });
    this.#actor.start();
  }

  unsubscribe(): Promise<void> {
    if (this.#actor) relay(undefined, this.#actor, { type: 'UNSUBSCRIBE' });
    else this.exited();
    return this.ended;
  }

  drained(): Promise<void> {
    if (this.#actor) relay(undefined, this.#actor, { type: 'DRAIN' });
    return this.ended;
  }

  exited(): void {
    this.instance.supervisor.cancel(this);
  }

  stop(): void {
    const { status, value } = this.#actor?.getSnapshot() ?? {};
    const { env } = this.instance.session;
    if (this.#actor) stopActor(this.#actor);
    this.instance.onStop?.delete(this.#roleStopped);
    let timer: unknown;
    const overdue = new Promise<void>((resolve) => {
      timer = env.clock.setTimeout(resolve, RELEASE_MS);
    });
    // The chart may be in mid-step, and release the trigger only once that is over.
    const released = Promise.resolve().then(() => this.#released);
    void Promise.race([released, overdue]).then(() => {
      env.clock.clearTimeout(timer);
      this.#emit({
        type: 'subscription.ended',
        subscriptionId: this.id,
        reason: status === 'done' ? value : 'unsubscribed',
      });
      this.#onEnded();
    });
  }

  openTrigger(): () => void {
    const trigger = openTrigger(this.#plan.trigger, this.#plan.buffer, (item, reason) => this.#dropped(item, reason));
    this.#trigger = trigger;
    return () => {
      this.#released = trigger.release().catch((error) => {
        this.instance.session.env.warn('A trigger failed as it was released.', error, this.instance.origin);
      });
    };
  }

  async room(): Promise<void> {
    await this.instance.session.env.yieldToEventLoop();
    while (this.instance.mailbox.full) await this.instance.nextChange();
  }

  async pull(signal: AbortSignal): Promise<{ done: boolean }> {
    const next = await (this.#trigger as OpenTrigger<MessageInput>).next();
    if (next.done) return { done: true };
    if (signal.aborted) this.#dropped(next.value, 'ended');
    this.#item = next.value;
    return { done: false };
  }

  async ask(signal: AbortSignal): Promise<void> {
    const { ask } = this.#plan;
    // Others may have filled the mailbox since the item was pulled.
    do await this.room();
    while (this.instance.mailbox.full);
    if (signal.aborted) return this.#dropped(this.#item, 'ended');
    this.#reply = await askRoleInstance(this.instance, this.#item, { ...ask, signal });
  }

  async callBack(): Promise<void> {
    // Never in the middle of the chart's step: the callback may well unsubscribe.
    await undefined;
    await this.#plan.callback(this.#reply as Message, this.#item);
  }

  report(stage: Stage, error: unknown): void {
    this.#emit({ type: 'subscription.failed', subscriptionId: this.id, stage, error: recordError(error) });
    this.#plan.onFailure(error);
  }

  readonly #roleStopped = (reason: RolechartError | undefined): void => {
    if (reason?.code === 'gave_up') this.report('turn', reason);
    void this.unsubscribe();
  };

  #dropped(item: MessageInput, reason: DropReason): void {
    let message: Message;
    try {
      message = toMessage(item, this.instance.session.env.newId);
    } catch (error) {
      this.report('trigger', error);
      return;
    }
    this.#emit({ type: 'subscription.dropped', subscriptionId: this.id, reason, message });
  }

  #emit(body: EventBody): void {
    this.instance.session.emit(body, this.instance);
  }
}
