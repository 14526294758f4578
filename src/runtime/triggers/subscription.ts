import { type AnyActorRef, fromCallback, fromPromise } from 'xstate';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { type Stage, type SubscriptionInput, subscriptionMachine } from '../../../machines/runtime/subscription.ts';
import { sleep } from '../api/clock.ts';
import { type RolechartError, recordError } from '../api/errors.ts';
import type { EventBody } from '../api/events.ts';
import type { AskOptions } from '../api/roles.ts';
import type { Trigger, TriggerBuffer } from '../api/triggers.ts';
import { toMessage } from '../base/message.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { askRoleInstance } from '../scope/ask.ts';
import type { Child } from '../supervisor/supervisor.ts';
import { createChild, ownerOf, parentOf, relay, stopActor } from '../xstate/internals.ts';
import { startItemInstance } from './item-instance.ts';
import { type DropReason, type OpenTrigger, openTrigger } from './source.ts';

export interface SubscriptionPlan {
  readonly id: string;
  readonly instance: RoleInstance;
  readonly trigger: Trigger<MessageInput>;
  readonly callback: (reply: Message, input: MessageInput) => unknown;
  readonly ask: Omit<AskOptions, 'signal'>;
  readonly buffer: TriggerBuffer;
  readonly backoff: SubscriptionInput['backoff'];
  /** If it is set, each item has a new instance of the role. */
  readonly concurrency?: number;
  readonly onFailure: (error: unknown) => void;
}

/** A generator that is stuck in an `await` cannot be made to finish, so the wait for it has an end. */
const RELEASE_MS = 1000;

const ownerAbove = (self: AnyActorRef): RoleSubscription => ownerOf(parentOf(self) ?? self) as RoleSubscription;

function take<Value>(values: Map<number, Value>, index: number): Value {
  const value = values.get(index) as Value;
  values.delete(index);
  return value;
}

const machine = subscriptionMachine.provide({
  actors: {
    trigger: fromCallback(({ self }) => ownerAbove(self).openTrigger()),
    room: fromPromise(({ self }) => ownerAbove(self).room()),
    pull: fromPromise(({ self, input, signal }) => ownerAbove(self).pull(input.item, signal)),
    ask: fromPromise(({ self, input, signal }) => ownerAbove(self).ask(input.item, signal)),
    callback: fromPromise(({ self, input }) => ownerAbove(self).callBack(input.item)),
    pause: fromPromise(({ self, input, signal }) =>
      sleep(ownerAbove(self).instance.session.env.clock, input.ms, signal),
    ),
  },
  actions: {
    report: ({ self }, { stage, error }) => (ownerOf(self) as RoleSubscription).report(stage, error),
  },
});

/** The actors of the subscription chart. Items and replies stay here, out of the chart's context. */
export class RoleSubscription implements Child {
  readonly id: string;
  readonly instance: RoleInstance;
  /** Resolves when it has ended and its trigger is released. */
  readonly ended: Promise<void>;
  readonly #plan: SubscriptionPlan;
  #actor: AnyActorRef | undefined;
  #trigger: OpenTrigger<MessageInput> | undefined;
  #released: Promise<unknown> = Promise.resolve();
  /** By the number of the item, from the end of one stage to the start of the next. */
  readonly #items = new Map<number, MessageInput>();
  readonly #replies = new Map<number, [reply: Message, item: MessageInput]>();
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
    const { trigger, backoff, concurrency = 1 } = this.#plan;
    const input: SubscriptionInput = { restartable: typeof trigger === 'function', backoff, concurrency };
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
    while (this.#mailboxIsFull) await this.instance.nextChange();
  }

  async pull(index: number, signal: AbortSignal): Promise<{ done: boolean }> {
    const next = await (this.#trigger as OpenTrigger<MessageInput>).next();
    if (next.done) return { done: true };
    if (signal.aborted) this.#dropped(next.value, 'ended');
    else this.#items.set(index, next.value);
    return { done: false };
  }

  async ask(index: number, signal: AbortSignal): Promise<void> {
    const item = take(this.#items, index);
    // Others may have filled the mailbox since the item was pulled.
    do await this.room();
    while (this.#mailboxIsFull);
    if (signal.aborted) return this.#dropped(item, 'ended');
    const own = this.#plan.concurrency ? startItemInstance(this.instance, `${this.id}/${index + 1}`) : undefined;
    try {
      const reply = await askRoleInstance(own ?? this.instance, item, { ...this.#plan.ask, signal });
      this.#replies.set(index, [reply, item]);
    } finally {
      own?.supervisor.cancel(own);
    }
  }

  async callBack(index: number): Promise<void> {
    // Never in the middle of the chart's step: the callback may well unsubscribe.
    await undefined;
    await this.#plan.callback(...take(this.#replies, index));
  }

  report(stage: Stage, error: unknown): void {
    this.#emit({ type: 'subscription.failed', subscriptionId: this.id, stage, error: recordError(error) });
    this.#plan.onFailure(error);
  }

  readonly #roleStopped = (reason: RolechartError | undefined): void => {
    if (reason?.code === 'gave_up') this.report('turn', reason);
    void this.unsubscribe();
  };

  get #mailboxIsFull(): boolean {
    return !this.#plan.concurrency && this.instance.mailbox.full;
  }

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
