import type { Observable } from 'rxjs';
import type { AnyEventObject, AnyStateMachine, EventObject } from 'xstate';
import type { z } from 'zod';
import type { Json, Message } from '../../../machines/message.ts';
import type { Budget } from './budget.ts';
import type { SystemEvent, Wait } from './events.ts';
import type { Attended, Role, Speaker, Supervision } from './roles.ts';

/** A definition: it holds no state, and any number of runs can start from it. */
export interface Workflow<
  Input = unknown,
  Output = unknown,
  Event extends EventObject = AnyEventObject,
  Context = unknown,
> {
  readonly kind: 'workflow';
  readonly name: string;
  readonly description?: string;
  /** 1 if it has none. */
  readonly version?: number;
  readonly previous?: readonly Workflow<unknown, unknown, EventObject>[];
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
  readonly types?: { readonly output: Output; readonly event: Event; readonly context?: Context };
}

export type AnyWorkflow = Workflow<unknown, unknown, EventObject>;

export interface Stored {
  readonly id: string;
  /** Resolves once the store has it. */
  readonly ready: Promise<void>;
  /** Its events after that cursor, by default all, and then those to come. It completes when a run ends. */
  events(options?: { after?: number }): Observable<SystemEvent>;
}

export interface Conversation extends Speaker, Stored {
  /** All of it, or the last `limit` messages before the one whose id is `before`. */
  memory(page?: { limit: number; before?: string }): Promise<readonly Message[]>;
}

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

export type Definition = AnyWorkflow | Role;

export interface OpenOptions {
  /** Whom a new run or conversation belongs to. One that belongs to anybody else is `not_found`. */
  readonly owner?: string;
  /** JSON of up to 65,536 characters that is kept with a new run or conversation, and shown by `list`. */
  readonly meta?: unknown;
}

export interface ResumeOptions extends Pick<OpenOptions, 'owner'> {
  /** New limits for the whole run, what it has spent included. `ms` counts from now. */
  readonly budget?: Budget;
  /** Continues even if the code does not match the journal. Effects that the code no longer finds may be repeated. */
  readonly force?: boolean;
}

export type SettleOptions = Pick<OpenOptions, 'owner'> & {
  /** The name or the key of the step or tool. It is needed only if several are in doubt. */
  readonly step?: string;
} & ({ readonly result: unknown } | { readonly again: true });

/** With neither `before` nor `after`, the fork begins where the original stands now. */
export interface ForkOptions extends OpenOptions {
  /** Of the fork. It must be new. */
  readonly id?: string;
  /** The `replyId` of a turn that the fork takes again. */
  readonly before?: string;
  /** The `replyId` of a turn whose outcome the fork keeps. */
  readonly after?: string;
}

export type RunStatus = 'active' | 'done' | 'failed' | 'cancelled';

/** How a run or a conversation began. It never changes. */
export interface NewRun {
  readonly id: string;
  readonly kind: 'workflow' | 'role';
  /** Of the workflow or the role. */
  readonly name: string;
  /** Of the workflow that it began on, unless that is 1. */
  readonly version?: number;
  readonly createdAt: number;
  readonly input?: unknown;
  readonly context?: Json;
  readonly budget?: Budget;
  /** Only a handle that has this owner, or none, can reach it. */
  readonly owner?: string;
  /** A note for whoever started it. The runtime never reads it. */
  readonly meta?: Json;
  /** The runs whose journals it began with: first the oldest, last the one that it was forked from. */
  readonly forkedFrom?: readonly string[];
}

export interface RunRecord extends NewRun {
  readonly status: RunStatus;
  /** The cursor of its last entry, or 0. */
  readonly cursor: number;
  /** The time of its last entry. */
  readonly updatedAt: number;
  /** From when it needs a worker: 0 for at once. Not set while only a person or a caller can move it on. */
  readonly dueAt?: number;
}

/** A run must match all that is given. */
export interface RunFilter {
  readonly owner?: string;
  readonly kind?: NewRun['kind'];
  readonly name?: string;
  readonly status?: RunStatus;
  readonly updatedBefore?: number;
  /** Default 100. */
  readonly limit?: number;
  readonly offset?: number;
}

export interface RunPage {
  /** The newest first. */
  readonly runs: readonly RunRecord[];
  /** Of all pages. */
  readonly total: number;
}

/** A wait's run must match all that is given. */
export interface WaitFilter extends Partial<Pick<NewRun, 'owner' | 'kind' | 'name'>> {
  /** The `next` of the page before. Unlike an offset, it skips nothing when waits are answered meanwhile. */
  readonly after?: string;
  readonly offset?: number;
  /** Default 100. */
  readonly limit?: number;
}

/** With the owner, kind and name of its run. */
export interface OpenWait extends Pick<NewRun, 'owner' | 'kind' | 'name'> {
  readonly runId: string;
  readonly openedAt: number;
  readonly wait: Wait;
}

export interface WaitPage {
  /** The oldest first. */
  readonly waits: readonly OpenWait[];
  /** Set if there are more. */
  readonly next?: string;
}
