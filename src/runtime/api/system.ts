import type { Observable } from 'rxjs';
import type { EventObject } from 'xstate';
import type { z } from 'zod';
import type { Message, MessageInput, TypedMessage } from '../../../machines/message.ts';
import type { SystemEvent } from './events.ts';
import type { Hub, HubOptions } from './hubs.ts';
import type { Role, RoleHandle, StopOptions } from './roles.ts';
import type {
  AnyWorkflow,
  Conversation,
  ForkOptions,
  OpenOptions,
  ResumeOptions,
  Run,
  RunFilter,
  RunPage,
  RunRecord,
  SettleOptions,
  StartOptions,
  WaitFilter,
  WaitPage,
  Workflow,
} from './runs.ts';
import type { JoinOptions, SubscribeOptions, SubscriptionHandle, Trigger } from './triggers.ts';

export interface System extends AsyncDisposable {
  /** Everything that happens from now on. It completes when the system has stopped. A listener's fault harms nobody. */
  readonly events$: Observable<SystemEvent>;
  /** The role lives in memory until it, or the system, is stopped. */
  spawn(role: Role, options?: { name?: string }): RoleHandle;
  hub(options?: HubOptions): Hub;
  /** Asks the role once for each item of the trigger, and gives each reply to the callback. */
  subscribe<Item extends MessageInput, Schema extends z.ZodType>(
    role: RoleHandle,
    trigger: Trigger<Item>,
    callback: (reply: TypedMessage<z.output<Schema>>, input: Item) => unknown,
    options: SubscribeOptions & { output: Schema },
  ): SubscriptionHandle;
  subscribe<Item extends MessageInput>(
    role: RoleHandle,
    trigger: Trigger<Item>,
    callback?: (reply: Message, input: Item) => unknown,
    options?: SubscribeOptions,
  ): SubscriptionHandle;
  /** Ends all of the role's subscriptions, if it has any. */
  unsubscribe(role: RoleHandle): Promise<void>;
  /** Resolves when no subscription is left. */
  join(options?: JoinOptions): Promise<void>;
  /** Never throws for a bad input or budget: `result` and `ready` reject. */
  start<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    input: NoInfer<Input>,
    options?: StartOptions & OpenOptions,
  ): Run<Output, Event>;
  /** Attaches to a run, and continues it if it is unfinished. */
  open<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    id: string,
    options?: OpenOptions,
  ): Run<Output, Event>;
  /** A conversation with one role, made on first use. */
  open(role: Role, id: string, options?: OpenOptions): Conversation;
  /** Like `open`, but also continues a run that failed on its budget or a model error. Finished work is kept. */
  resume<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    id: string,
    options?: ResumeOptions,
  ): Run<Output, Event>;
  /** Continues a conversation even if its role no longer matches the journal of the running turn. */
  resume(role: Role, id: string, options: Omit<ResumeOptions, 'budget'> & { force: true }): Conversation;
  /**
   * Records the outcome of a step or tool that is in doubt: it happened and gave `result`, or it is to run `again`. The
   * run continues when it is next opened or recovered, even if it had failed with `in_doubt`.
   */
  settle(id: string, options: SettleOptions): Promise<void>;
  /** Copies a stored run up to a turn, and continues the copy from there. The original is untouched. */
  fork<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    id: string,
    options?: ForkOptions,
  ): Run<Output, Event>;
  fork(role: Role, id: string, options?: ForkOptions): Conversation;
  /**
   * Continues the unfinished runs and conversations of these definitions: those that are due now, whose ids it resolves
   * with, and until `stop()` any that come due or whose process dies.
   */
  recover(definitions: readonly (AnyWorkflow | Role)[]): Promise<string[]>;
  /** Runs and conversations, the newest first. Like `get`, it only reads. */
  list(filter?: RunFilter): Promise<RunPage>;
  /** What waits for a person in all runs and conversations, the oldest first. It reads no journal. */
  waits(filter?: WaitFilter): Promise<WaitPage>;
  get(id: string, options?: Pick<OpenOptions, 'owner'>): Promise<RunRecord | undefined>;
  /** Removes it with its journal, and stops it if it is under way. Resolves with whether it was there. */
  delete(id: string, options?: Pick<OpenOptions, 'owner'>): Promise<boolean>;
  /** Stops everything, the newest first. What is in a store is suspended, and the rest is cancelled. */
  stop(options?: StopOptions): Promise<void>;
}
