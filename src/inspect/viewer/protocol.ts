// What the server and the page say to each other. Both are compiled against it.

import type { Json } from '../../../machines/message.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { ModelRequest } from '../../runtime/api/model.ts';

/** What the page needs to show a `state` event in a picture. */
export interface Lighting {
  /** The name of its file. */
  readonly picture: string;
  /** The ids of the groups in it that stand for active states. */
  readonly lit: readonly string[];
  readonly final: boolean;
}

/** `value` is a model's reply, a wait's answer, a step's result, a tool's files or a run's output. */
export type ShownEvent = SystemEvent & Partial<Lighting> & { readonly value?: Json };

export type Status =
  | 'running'
  | 'waiting'
  | 'idle'
  | 'sleeping'
  | 'suspended'
  | 'killed'
  | 'done'
  | 'failed'
  | 'cancelled'
  /** It was running when the page lost its server. */
  | 'unknown';

/** Stands for the roles that were spawned outside any run. No run has an empty id. */
export const SPAWNED = '';

export interface RunSummary {
  readonly id: string;
  readonly name: string;
  readonly status: Status;
  readonly owner?: string;
  readonly updatedAt: number;
  readonly turns: number;
  readonly tokens: number;
  readonly usd: number;
  readonly errors: number;
  /** The start of its input or first message. */
  readonly input?: string;
  /** The start of its last error. */
  readonly error?: string;
}

export const FILTERS = ['all', 'failed', 'waiting', 'errors'] as const;

export const RUNS_PER_PAGE = 50;

export interface RunQuery {
  readonly search: string;
  readonly filter: (typeof FILTERS)[number];
  /** From 0. */
  readonly page: number;
}

/** `runs.json` */
export interface RunList {
  readonly runs: readonly RunSummary[];
  readonly hasMore: boolean;
  /** Of all pages, unless it would take a search of the whole store. */
  readonly total?: number;
  /** The run to open at once, since there is no other to be meant. */
  readonly sole?: string;
}

/** What a check has found in one workflow. */
export interface Checked {
  readonly workflow: string;
  readonly passed: boolean;
  readonly verdict: string;
  readonly notes: readonly string[];
  /** `run` is the id under which its schedule is served. */
  readonly problems: readonly { readonly run: string; readonly kind: string; readonly message: string }[];
  readonly charts: readonly { readonly name: string; readonly picture: string; readonly untaken: readonly string[] }[];
}

/** `site.json` */
export interface Site {
  /** With `run` there is one stored run, and no list. */
  readonly kind: 'live' | 'store' | 'run' | 'check';
  readonly checks?: readonly Checked[];
}

/** `prompt.json`. It has no `request` if that was not kept. */
export interface CallPrompt {
  readonly request?: ModelRequest;
  /** That of the role's last call for the same action, or else for any. */
  readonly previous?: ModelRequest;
}

/** A problem that a check has found. */
export interface Trace {
  readonly kind: string;
  readonly message: string;
  /** Whether it showed again in the schedule that is served. */
  readonly reproduced: boolean;
  /** Each with the index of the event that it stands at. */
  readonly lines: readonly { readonly text: string; readonly since: number }[];
}

/** A message from the socket of one run. */
export interface Frame {
  /** With it the page starts anew: that many of the run's first events are no longer kept. */
  readonly dropped?: number;
  readonly events?: readonly ShownEvent[];
  readonly summary?: RunSummary;
  readonly trace?: Trace;
  /** The system's clock. */
  readonly now?: number;
  /** Whether commands are taken. */
  readonly commands?: boolean;
  /** Why the run cannot be read. */
  readonly fault?: string;
  /** The last command was not taken, for this reason. */
  readonly refused?: { readonly command: Command; readonly reason: string };
}

export type Command =
  | { readonly type: 'interrupt'; readonly replyId: string }
  | { readonly type: 'answer'; readonly waitId: string; readonly value: Json };
