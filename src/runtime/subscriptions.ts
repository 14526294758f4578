import { z } from 'zod';
import type { Message, MessageInput } from '../../machines/message.ts';
import { checkOptions, onAbort } from './asks.ts';
import type { AskOptions, RoleHandle } from './contracts.ts';
import { UsageError } from './errors.ts';
import { memberOf } from './role-handle.ts';
import type { Runtime } from './runtime.ts';
import { parse } from './schema.ts';
import { Subscription } from './subscription.ts';
import { checkTrigger, type Trigger, type TriggerBuffer } from './trigger.ts';

export interface SubscribeOptions extends AskOptions {
  /** Aborting it unsubscribes. */
  readonly signal?: AbortSignal;
  /** For an Observable, which cannot be slowed down. By default 1,000 items, and then the oldest is dropped. */
  readonly buffer?: Partial<TriggerBuffer>;
  /** Before a trigger function is called again. From 100 ms, doubling up to 30,000 by default. */
  readonly backoff?: { readonly initialMs?: number; readonly maxMs?: number };
}

export interface SubscriptionHandle extends AsyncDisposable {
  /** The `subscriptionId` of its events. */
  readonly id: string;
  /** Cancels the turn under way, and resolves when the trigger is released. */
  unsubscribe(): Promise<void>;
}

export interface JoinOptions {
  /** At a failed trigger, turn or callback: reject (the default), or go on. It is logged, and ends nothing, either way. */
  readonly onError?: 'throw' | 'log';
}

const settingsSchema = z.object({
  buffer: z
    .strictObject({
      limit: z.int().min(0).default(1000),
      overflow: z.enum(['drop-oldest', 'drop-newest', 'fail']).default('drop-oldest'),
    })
    .prefault({}),
  backoff: z
    .strictObject({ initialMs: z.number().min(0).default(100), maxMs: z.number().min(0).default(30_000) })
    .prefault({}),
});

interface Joiner {
  resolve(): void;
  reject?(error: unknown): void;
}

/** All the subscriptions of a system. */
export class Subscriptions {
  readonly #runtime: Runtime;
  readonly #open = new Set<Subscription>();
  readonly #joiners = new Set<Joiner>();
  /** The first failure while nobody was joined, or a late `join` would take a failed subscription for a completed one. */
  #unseen: { error: unknown } | undefined;
  #count = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  subscribe(
    role: RoleHandle,
    trigger: Trigger<MessageInput>,
    callback: (reply: Message, input: MessageInput) => unknown = () => {},
    options: SubscribeOptions = {},
  ): SubscriptionHandle {
    const member = memberOf(role);
    this.#runtime.refuseIfStopping();
    member.throwIfStopped();
    checkTrigger(trigger);
    if (typeof callback !== 'function') throw new UsageError('invalid_argument', 'The callback must be a function.');
    const { buffer, backoff, ...ask } = options;
    const subscription = new Subscription({
      ...parse(settingsSchema, { buffer, backoff }, 'The options of subscribe()'),
      id: `${member.id}/subscription ${++this.#count}`,
      member,
      trigger,
      callback,
      ask: { ...checkOptions(ask), hubs: ask.hubs },
      onFailure: (error) => this.#failed(error),
    });
    const unsubscribe = (): Promise<void> => subscription.unsubscribe();
    const forgetSignal = onAbort(options.signal, unsubscribe);
    this.#open.add(subscription);
    void subscription.ended.then(() => {
      forgetSignal();
      this.#open.delete(subscription);
      if (this.#open.size === 0) for (const joiner of this.#joiners) joiner.resolve();
    });
    member.supervisor.spawn(subscription);
    return { id: subscription.id, unsubscribe, [Symbol.asyncDispose]: unsubscribe };
  }

  async unsubscribe(role: RoleHandle): Promise<void> {
    const member = memberOf(role);
    await Promise.all([...this.#open].filter((open) => open.member === member).map((open) => open.unsubscribe()));
  }

  async join({ onError = 'throw' }: JoinOptions = {}): Promise<void> {
    parse(z.enum(['throw', 'log']), onError, '`onError`');
    const unseen = this.#unseen;
    this.#unseen = undefined;
    if (unseen && onError === 'throw') throw unseen.error;
    if (this.#open.size === 0) return;
    let joiner!: Joiner;
    await new Promise<void>((resolve, reject) => {
      joiner = { resolve, reject: onError === 'throw' ? reject : undefined };
      this.#joiners.add(joiner);
    }).finally(() => this.#joiners.delete(joiner));
  }

  /** Resolves when those that are left have ended. */
  async ended(): Promise<void> {
    await Promise.all([...this.#open].map(({ ended }) => ended));
  }

  #failed(error: unknown): void {
    if (this.#joiners.size === 0) this.#unseen ??= { error };
    for (const joiner of this.#joiners) joiner.reject?.(error);
  }
}
