import type { EventObject } from 'xstate';
import { z } from 'zod';
import type { Json } from '../../machines/message.ts';
import type { Wait } from '../runtime/api/events.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import type { System } from '../runtime/system.ts';

/** Who sent a request. */
export interface Caller {
  /** At most 80 characters. A caller reaches only what this owner has made. */
  readonly owner: string;
  /** For tools and actions. No request can set it. */
  readonly context?: { readonly [key: string]: Json | undefined };
  /** By default, every wait but a tool's `approval`, so that a customer cannot approve her own refund. */
  readonly mayAnswer?: boolean | ((wait: Wait) => boolean);
  /** For staff: `GET /waits` lists the waits of all owners, and `mayAnswer` holds for those too. Default false. */
  readonly allWaits?: boolean;
  /** Whether it may delete its own runs and conversations, and with them the record of what was done. Default false. */
  readonly mayDelete?: boolean;
}

export interface Limits {
  /** Of a JSON body, and of a message without its files. Default 1 MiB. */
  readonly bodyBytes: number;
  /** Of the body of an upload, and of the files of a message. Default 10 MiB. */
  readonly uploadBytes: number;
  /** Of the body that a chat client sends, which has all the messages so far. Default 32 MiB. */
  readonly chatBytes?: number;
  /** Files uploaded to one task. Default 100. */
  readonly uploads: number;
  /** Levels of nesting in a JSON body, at most 90. Default 32. */
  readonly depth: number;
  /** Turns that wait in one conversation, beside the one under way. Default 16. */
  readonly queuedTurns: number;
  /** Runs of one owner that have not ended. Default 100. */
  readonly runs: number;
  /** Conversations of one owner that are busy in this process. Default 100. */
  readonly busyConversations: number;
  /** Requests of one owner that stream or wait, in this process. Default 1,000. */
  readonly streams: number;
}

/** A role, or a workflow of any input and output. */
export type Servable = Role | Workflow<never, unknown, EventObject> | Workflow<unknown, unknown, EventObject>;

export interface HandlerOptions {
  readonly system: System;
  /** The roles and workflows that callers can reach, by name. */
  readonly serve?: readonly Servable[];
  /** Served too, and also by Agent Protocol and A2A. */
  readonly agent?: Servable;
  /** Every route but health and the agent card then needs `Authorization: Bearer <token>`. */
  readonly token?: string;
  /** Nothing means 401. `native` is the framework's request. Without this option, the owner is `default`. */
  authenticate?(request: Request, native: unknown): Caller | undefined | null | Promise<Caller | undefined | null>;
  /** The address by which clients reach the handler, if a proxy is in between. Its host and origin are allowed. */
  readonly url?: string;
  /** Host names that are allowed beside those of loopback. */
  readonly hosts?: readonly string[];
  /** Origins of pages that may call it, beside its own. They get CORS headers. */
  readonly origins?: readonly string[];
  /** Only for a handler that is called directly: the path that its routes are under. */
  readonly prefix?: string;
  /** Holds a folder for each task or run that has files. Default `.rolechart/files`. */
  readonly dir?: string;
  /** Whether events show the arguments and results of tools. Default false. */
  readonly showTools?: boolean;
  /** Resumes the store's unfinished work. Default true. With `cluster()`, false leaves all work to the workers. */
  readonly recover?: boolean;
  readonly limits?: Partial<Limits>;
}

const MIB = 2 ** 20;
const limit = (initial: number) => z.int().positive().default(initial);
const webUrl = z.url({ protocol: /^https?$/ });
const servable = z.custom<Servable>(
  (value) => ['role', 'workflow'].includes(Object(value).kind),
  'expected a role or a workflow',
);

export const Options = z.strictObject({
  system: z.custom<System>((value) => 'runs' in Object(value), 'expected what createSystem() returns'),
  serve: z.array(servable).default([]),
  agent: servable.optional(),
  token: z
    .string()
    .regex(/^[!-~]+$/, 'expected visible ASCII, with no space')
    .optional(),
  authenticate: z
    .custom<NonNullable<HandlerOptions['authenticate']>>((value) => typeof value === 'function', 'expected a function')
    .optional(),
  url: webUrl.transform((url) => url.replace(/\/+$/, '')).optional(),
  hosts: z.array(z.hostname().toLowerCase()).default([]),
  origins: z.array(webUrl.transform((url) => new URL(url).origin)).default([]),
  prefix: z
    .string()
    .regex(/^(\/.*)?$/, 'expected a path, such as /api')
    .transform((path) => path.replace(/\/+$/, ''))
    .default(''),
  dir: z.string().min(1).default('.rolechart/files'),
  showTools: z.boolean().default(false),
  recover: z.boolean().default(true),
  limits: z
    .strictObject({
      bodyBytes: limit(MIB),
      uploadBytes: limit(10 * MIB),
      chatBytes: limit(32 * MIB),
      uploads: limit(100),
      depth: z.int().positive().max(90).default(32),
      queuedTurns: z.int().min(0).default(16),
      runs: limit(100),
      busyConversations: limit(100),
      streams: limit(1000),
    })
    .prefault({}),
});

export type Settings = z.output<typeof Options>;
