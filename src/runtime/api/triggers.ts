import type { Observable } from 'rxjs';
import type { AskOptions } from './roles.ts';

export type Source<Item> = Observable<Item> | AsyncIterable<Item>;

/** A function is called again after its source has failed. Its signal aborts when the source is released. */
export type Trigger<Item> = Source<Item> | ((options: { signal: AbortSignal }) => Source<Item>);

export interface TriggerBuffer {
  readonly limit: number;
  readonly overflow: 'drop-oldest' | 'drop-newest' | 'fail';
}

export interface SubscribeOptions extends AskOptions {
  /** Aborting it unsubscribes. */
  readonly signal?: AbortSignal;
  /**
   * How many items may be under way at once. Each then gets a new instance of the role, with no memory and in no hub.
   * By default the role itself takes them, one at a time.
   */
  readonly concurrency?: number;
  /** For an Observable, which cannot be slowed down. By default 1,000 items, and then the oldest is dropped. */
  readonly buffer?: Partial<TriggerBuffer>;
  /** Before a trigger function is called again. From 100 ms, doubling up to 30,000 by default. */
  readonly backoff?: { readonly initialMs?: number; readonly maxMs?: number };
}

export interface SubscriptionHandle extends AsyncDisposable {
  /** The `subscriptionId` of its events. */
  readonly id: string;
  /** Cancels the turns under way, and resolves when the trigger is released. */
  unsubscribe(): Promise<void>;
}

export interface JoinOptions {
  /** At a failed trigger, turn or callback: reject (the default), or only log it. The subscription continues. */
  readonly onError?: 'throw' | 'log';
}
