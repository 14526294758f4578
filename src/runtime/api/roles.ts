import type { Observable } from 'rxjs';
import type { AnyActorRef, AnyStateMachine } from 'xstate';
import type { z } from 'zod';
import type { Json, Message, MessageInput, TypedMessage } from '../../../machines/message.ts';
import type { ActionResult, Reply } from '../../../machines/protocol.ts';
import type { Strategy } from '../../../machines/runtime/supervisor.ts';
import type { SystemEvent, Wait } from './events.ts';
import type { HooksOption } from './hooks.ts';
import type { Hub } from './hubs.ts';
import type { Model, Usage } from './model.ts';

export interface Interruption {
  /** What the role's latest model call had streamed. */
  readonly partial: string;
  readonly reason: string | undefined;
  readonly message: Message;
}

/** What every kind of role takes. */
export interface RoleOptions<Context = Json | undefined> {
  readonly name: string;
  readonly description?: string;
  /** Raise it when a change of the role would not fit the turns that are open, or changes its context. Default 1. */
  readonly version?: number;
  /** Older versions. A stored turn finishes on the one that it began on. */
  readonly previous?: readonly Role[];
  /** Gives its chart's context for this version, from that of an idle role of an older one. */
  migrate?(context: Record<string, unknown>, version: number): object;
  /** By default, the system's. */
  readonly model?: Model;
  /** The schema of the caller's `context`. A turn whose context does not pass it fails before it starts. */
  readonly context?: z.ZodType<Context>;
  readonly hooks?: HooksOption;
  /** How this role is restarted. `strategy` is for the children that it spawns. */
  readonly supervision?: Supervision;
  /** With `limit` turns waiting, `ask` and `tell` reject. Hub deliveries never do. By default there is no limit. */
  readonly mailbox?: { readonly limit: number };
  /** Shapes an interrupted reply, which by default is the partial text. It cannot wait: the reply comes at once. */
  readonly onInterrupt?: (interruption: Interruption) => ActionResult;
}

/** A definition: it holds no state, and any number of systems and runs can spawn it. */
export interface Role extends RoleOptions {
  readonly kind: 'role';
  /** The causes for which a message in a hub starts a turn. */
  readonly on: readonly string[];
  readonly machine: AnyStateMachine;
  /** @internal The chart keeps nothing between turns, so a resume replays only the turn under way. */
  readonly stateless: boolean;
  /** @internal Gives the reply `data` that passes the asker's schema, or throws. */
  readonly conform: (reply: Reply, output: z.ZodType) => Reply;
  /** @internal How much of its memory a checkpoint may leave out, and what it needs to know of that part. */
  readonly shorten?: (instance: object) => { count: number; view: Json } | undefined;
  /** @internal Who a reply is from, and its cause, if it comes before the chart has begun to work. */
  readonly voice?: (instance: object) => { speaker?: string; action?: string };
}

export interface AskOptions {
  /** Aborting it cancels the turn, queued or under way. */
  readonly signal?: AbortSignal;
  /** The reply's `data` must pass it. If an interrupt leaves the reply without such data, the ask rejects. */
  readonly output?: z.ZodType;
  /** JSON, such as a user id. It reaches tools and actions, never a prompt or a hub. */
  readonly context?: unknown;
  /** Which of the role's hubs hear the reply: all by default, `[]` for none. A name stands for the hub of that name. */
  readonly hubs?: readonly (Hub | string)[];
}

export interface InterruptOptions {
  readonly reason?: string;
  /** Only this turn, so that a late interrupt never hits the next one. */
  readonly replyId?: string;
}

export interface StopOptions {
  /** How long work that was already accepted has to finish. Default 0. */
  readonly drainMs?: number;
}

/** What a spawned role, a conversation and a run have in common. */
export interface Attended {
  /** Ends the turn under way, whose ask resolves with an interrupted reply. With no turn, nothing happens. */
  interrupt(reason?: string | InterruptOptions): Promise<void>;
  waiting(): Promise<readonly Wait[]>;
  /** Rejects, and leaves the wait open, if the value does not pass the wait's schema. */
  answer(waitId: string, value: unknown): Promise<void>;
  usage(): Promise<Usage>;
}

export interface Speaker extends Attended {
  readonly name: string;
  ask<Schema extends z.ZodType>(
    message: MessageInput,
    options: AskOptions & { output: Schema },
  ): Promise<TypedMessage<z.output<Schema>>>;
  ask(message: MessageInput, options?: AskOptions): Promise<Message>;
  /** Each subscription or loop is a turn, and leaving cancels it. It ends after `turn.ended`, with any error. */
  stream(message: MessageInput, options?: AskOptions): Observable<SystemEvent> & AsyncIterable<SystemEvent>;
  /** Resolves once the turn is queued. The same message id is queued once. */
  tell(message: MessageInput, options?: AskOptions): Promise<{ replyId: string }>;
  /** Remembered, with no turn. */
  observe(message: MessageInput): Promise<void>;
  memory(): Promise<readonly Message[]>;
}

export interface RoleHandle extends Speaker, AsyncDisposable {
  /** For observing. A restart replaces it. */
  readonly actor: AnyActorRef;
  /** Rejects the turn under way and those that are queued. */
  stop(options?: StopOptions): Promise<void>;
}

/** What happens after a crash. A role's settings override its workflow's, and those the system's. */
export interface Supervision {
  /**
   * Who else is restarted: nobody (`one-for-one`, the default), all its siblings, or those spawned after it. A sibling
   * loses the turn that it has under way, so on a system the last two touch roles that may be unrelated.
   */
  readonly strategy?: Strategy;
  /** Default true. With false, one crash stops the role for good, and its parent is not told. */
  readonly restart?: boolean;
  /** Default 5. One more crash within `periodMs` and the supervisor gives up on the role and escalates. */
  readonly maxRestarts?: number;
  /** Default 60,000. A role that crashes less often than the limit allows is restarted for ever. */
  readonly periodMs?: number;
  /** From 100 ms, doubling up to 10,000 by default. The role's queue waits meanwhile. */
  readonly backoff?: { readonly initialMs?: number; readonly maxMs?: number };
}
