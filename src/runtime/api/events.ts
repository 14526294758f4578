import type { StateValue } from 'xstate';
import type { Json, Message } from '../../../machines/message.ts';
import type { Stage } from '../../../machines/runtime/subscription.ts';
import type { ErrorRecord } from './errors.ts';
import type { Charge, JsonSchema, Label, ModelRetry, ToolCall, Usage } from './model.ts';

/** A question to a person that has no answer yet. */
export interface Wait {
  readonly id: string;
  readonly name: string;
  readonly role?: string;
  readonly replyId?: string;
  readonly data?: Json;
  readonly schema?: JsonSchema;
  /** For an approval, the id of the tool call. */
  readonly callId?: string;
  /** When it ends unanswered, in milliseconds since 1970. */
  readonly expiresAt?: number;
}

export type RunOutcome =
  | { readonly status: 'done'; readonly output: unknown }
  | { readonly status: 'failed' | 'cancelled'; readonly error: ErrorRecord };

export type TurnOutcome =
  | {
      readonly status: 'replied' | 'interrupted';
      readonly reply: Message;
      /** The action returned nothing, so the reply is empty, and neither remembered nor published. */
      readonly silent?: true;
      readonly finish?: true;
    }
  | { readonly status: 'failed' | 'cancelled'; readonly error: ErrorRecord };

/** `key` is the same on all the events of one effect. */
interface OfEffect {
  readonly key: string;
}

interface OfSubscription {
  readonly subscriptionId: string;
}

/** The action, tool or step that waits for a turn's reply. With no `role`, it is in the workflow's chart. */
export interface Asker extends OfEffect {
  readonly role?: string;
  readonly replyId?: string;
}

export type EventBody =
  /** `kind` is `role` for a conversation. */
  | { readonly type: 'run.started' | 'run.resumed'; readonly name: string; readonly kind: 'workflow' | 'role' }
  | { readonly type: 'run.suspended'; readonly name: string }
  | ({ readonly type: 'run.ended'; readonly name: string; readonly usage: Usage } & RunOutcome)
  | { readonly type: 'role.started' | 'role.restarted' }
  | { readonly type: 'role.crashed'; readonly error: ErrorRecord }
  | { readonly type: 'role.stopped'; readonly error?: ErrorRecord }
  | { readonly type: 'turn.queued'; readonly message: Message; readonly askedBy?: Asker }
  | { readonly type: 'turn.started'; readonly messageId: string; readonly cause: string }
  | ({ readonly type: 'turn.ended' } & TurnOutcome)
  /** A chart took the event `trigger` and is now in `state`. `chart` is its path, which for a role is its `roleId`. */
  | { readonly type: 'state'; readonly chart: string; readonly trigger: string; readonly state: StateValue }
  /** `next` has the actions that the chart can go on to in this turn. */
  | (OfEffect & { readonly type: 'action.started'; readonly action: string; readonly next: readonly string[] })
  | (OfEffect & { readonly type: 'action.ended'; readonly action: string; readonly error?: ErrorRecord })
  | (OfEffect & { readonly type: 'model.started'; readonly model: string; readonly label: Label })
  /** `offset` is the length of the call's text before this piece. With a schema, `object` is its JSON so far. */
  | (OfEffect & { readonly type: 'model.text'; readonly text: string; readonly offset: number; readonly object?: Json })
  /** The text of this call so far is void. */
  | (OfEffect & { readonly type: 'model.retry' } & ModelRetry)
  | (OfEffect & {
      readonly type: 'model.ended';
      readonly model: string;
      readonly label: Label;
      readonly usage: Charge;
      readonly error?: ErrorRecord;
    })
  | (OfEffect & { readonly type: 'tool.started'; readonly call: Omit<ToolCall, 'echo'> })
  | (OfEffect & {
      readonly type: 'tool.ended';
      readonly callId: string;
      readonly name: string;
      readonly result?: string;
      readonly error?: ErrorRecord;
    })
  | (OfEffect & { readonly type: 'step.started'; readonly name: string })
  | (OfEffect & { readonly type: 'step.ended'; readonly name: string; readonly error?: ErrorRecord })
  | (OfEffect & { readonly type: 'progress'; readonly text: string; readonly data?: Json })
  | { readonly type: 'wait.opened'; readonly wait: Wait }
  | { readonly type: 'wait.closed'; readonly waitId: string; readonly answered: boolean }
  | {
      readonly type: 'message.published';
      readonly message: Message;
      readonly hubs: readonly string[];
      readonly recipients: readonly string[];
    }
  | (OfSubscription & { readonly type: 'subscription.started' })
  /** The item was never given to the role, since the buffer was full or the subscription had ended. */
  | (OfSubscription & {
      readonly type: 'subscription.dropped';
      readonly reason: 'overflow' | 'ended';
      readonly message: Message;
    })
  | (OfSubscription & { readonly type: 'subscription.failed'; readonly stage: Stage; readonly error: ErrorRecord })
  | (OfSubscription & { readonly type: 'subscription.ended'; readonly reason: 'completed' | 'failed' | 'unsubscribed' })
  /** A fault that harmed nobody else, such as a listener that threw. Only `system.events$` has these. */
  | { readonly type: 'warning'; readonly text: string; readonly error: ErrorRecord; readonly stack?: string };

/** Whom an event is about. */
export interface Origin {
  /** The run or conversation. */
  readonly runId?: string;
  readonly role?: string;
  /** Tells apart roles of one name. It is also the id of the role's actor. */
  readonly roleId?: string;
  readonly replyId?: string;
}

/** Everything that happens in a system. No event holds a key or a caller's `context`. */
export type SystemEvent = EventBody &
  Origin & {
    /** Milliseconds since 1970. */
    readonly at: number;
    /** The place in the run's journal, to pass to `events({ after })`. Streamed text has none. */
    readonly cursor?: number;
  };

export type EventOf<Type extends SystemEvent['type']> = SystemEvent & { readonly type: Type };
