import type { Observable } from 'rxjs';
import type { AnyActorRef, AnyEventObject, AnyStateMachine, EventObject } from 'xstate';
import type { z } from 'zod';
import type { Message, MessageInput, TypedMessage } from '../../machines/message.ts';
import type { ActionResult, Reply } from '../../machines/protocol.ts';
import type { Budget } from './budget.ts';
import type { SystemEvent, Wait } from './events.ts';
import type { HooksOption } from './hooks.ts';
import type { Model, Usage } from './model.ts';
import type { Supervision } from './supervision.ts';

export interface Interruption {
  /** What the role's latest model call had streamed. */
  readonly partial: string;
  readonly reason: string | undefined;
  readonly message: Message;
}

/** What every kind of role takes. */
export interface RoleOptions {
  readonly name: string;
  readonly description?: string;
  /** By default, the system's. */
  readonly model?: Model;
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
  /** @internal Who a reply is from, and its cause, if it comes before the chart has begun to work. */
  readonly voice?: (member: object) => { speaker?: string; action?: string };
}

/** A definition: it holds no state, and any number of runs can start from it. */
export interface Workflow<Input = unknown, Output = unknown, Event extends EventObject = AnyEventObject> {
  readonly kind: 'workflow';
  readonly name: string;
  readonly description?: string;
  readonly input: z.ZodType<unknown, Input>;
  readonly machine: AnyStateMachine;
  readonly hubs: Readonly<Record<string, readonly Role[]>>;
  /** Those in its hubs and those that its chart asks. */
  readonly roles: readonly Role[];
  readonly budget?: Budget;
  readonly supervision?: Supervision;
  /** @internal In place of the usual default on turns. Any budget overrides it. */
  readonly defaultTurns?: number;
  /** Never set: it only carries the types. */
  readonly types?: { readonly output: Output; readonly event: Event };
}

export type AnyWorkflow = Workflow<unknown, unknown, EventObject>;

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
  /** How long work that was already taken on may go on. Default 0. */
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

export interface Stored {
  readonly id: string;
  /** Resolves once the store has it. */
  readonly ready: Promise<void>;
  /** Its events after that cursor, by default all, and then those to come. It completes when a run ends. */
  events(options?: { after?: number }): Observable<SystemEvent>;
}

export interface Conversation extends Speaker, Stored {}

export interface Run<Output = unknown, Event extends EventObject = AnyEventObject> extends Attended, Stored {
  /** Rejects with a `RunError` unless the work was done. */
  readonly result: Promise<Output>;
  send(event: Event): Promise<void>;
  /** Does nothing to a run that has ended. */
  cancel(): Promise<void>;
}

export interface StartOptions {
  /** Starting again with the same id and input attaches to the same run. */
  readonly id?: string;
  /** Aborting it cancels the run. */
  readonly signal?: AbortSignal;
  readonly budget?: Budget;
  /** JSON for every action, tool and step of the run. */
  readonly context?: unknown;
}

export interface HubOptions {
  readonly name?: string;
  readonly participants?: readonly RoleHandle[];
  /** Broadcast on opening. */
  readonly announcement?: MessageInput;
  /** Whether the participants' replies are broadcast. Default true. */
  readonly autoBroadcast?: boolean;
}

export interface Hub extends Disposable, AsyncDisposable {
  readonly name: string;
  /** Everything that is published from now on, private messages included. */
  readonly messages$: Observable<Message>;
  add(participant: RoleHandle): void;
  delete(participant: RoleHandle): void;
  setAutoBroadcast(on: boolean): void;
  broadcast(message: MessageInput): Message;
  /** Its participants go on, with what they have heard. */
  close(): void;
}
