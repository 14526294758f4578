import { z } from 'zod';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { RoleHandle } from '../api/roles.ts';
import type { JoinOptions, SubscribeOptions, SubscriptionHandle, Trigger } from '../api/triggers.ts';
import { onAbort } from '../base/async.ts';
import { parse } from '../base/validate.ts';
import { instanceOf } from '../core/role-instance.ts';
import type { Env } from '../env/env.ts';
import { checkOptions } from '../scope/ask.ts';
import { checkTrigger } from './source.ts';
import { RoleSubscription } from './subscription.ts';

const settingsSchema = z.object({
  concurrency: z.int().min(1).optional(),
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
  readonly #env: Env;
  readonly #open = new Set<RoleSubscription>();
  readonly #joiners = new Set<Joiner>();
  /** The first failure while nobody was joined, or a late `join` would take a failed subscription for a completed one. */
  #unseen: { error: unknown } | undefined;
  #count = 0;

  constructor(env: Env) {
    this.#env = env;
  }

  subscribe(
    role: RoleHandle,
    trigger: Trigger<MessageInput>,
    callback: (reply: Message, input: MessageInput) => unknown = () => {},
    options: SubscribeOptions = {},
  ): SubscriptionHandle {
    const instance = instanceOf(role);
    this.#env.refuseIfStopping();
    instance.throwIfStopped();
    checkTrigger(trigger);
    if (typeof callback !== 'function') throw new UsageError('invalid_argument', 'The callback must be a function.');
    const { buffer, backoff, concurrency, ...ask } = options;
    if (concurrency !== undefined && instance.session.run) {
      throw new UsageError('invalid_argument', '`concurrency` needs a role from system.spawn(), and not one of a run.');
    }
    const subscription = new RoleSubscription({
      ...parse(settingsSchema, { buffer, backoff, concurrency }, 'The options of subscribe()'),
      id: `${instance.id}/subscription ${++this.#count}`,
      instance,
      trigger,
      callback,
      ask: checkOptions(ask),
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
    instance.supervisor.spawn(subscription);
    return { id: subscription.id, unsubscribe, [Symbol.asyncDispose]: unsubscribe };
  }

  async unsubscribe(role: RoleHandle): Promise<void> {
    const instance = instanceOf(role);
    await Promise.all([...this.#open].filter((open) => open.instance === instance).map((open) => open.unsubscribe()));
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
