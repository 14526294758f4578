import type { EventObject, StateValue } from 'xstate';
import { z } from 'zod';
import type { Message } from '../../../machines/message.ts';
import type { RunError } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import type { SystemOptions } from '../../runtime/env/env.ts';
import type { Invariants } from '../invariants.ts';
import { callbackSchema, choicesSchema, settingsReader } from '../options.ts';
import type { Replies } from '../replies.ts';

export const FAULTS = ['error', 'interrupt', 'crash', 'restart'] as const;

/**
 * `error`: an effect fails, before or after it takes place. `interrupt`: a caller interrupts a turn. `crash`: a role
 * crashes in a turn. `restart`: the process stops or is killed, and another wakes the stored run.
 */
export type Fault = (typeof FAULTS)[number];

/** A run as an invariant sees it: after each move, and at its end. */
export interface RunView<Output = unknown, Context = unknown> {
  readonly status: 'running' | 'done' | 'failed';
  readonly output: Output | undefined;
  readonly error: RunError | undefined;
  /** Of the workflow's chart. */
  readonly state: StateValue | undefined;
  readonly context: Context;
  /** All that was replied or broadcast, in order. */
  readonly messages: readonly Message[];
  /** By name, those that have been started. */
  readonly roles: Readonly<Record<string, { readonly state: StateValue; readonly memory: readonly Message[] }>>;
  /** Those that have been put in so far. */
  readonly faults: readonly Fault[];
}

export interface CheckOptions<
  Input = unknown,
  Output = unknown,
  Event extends EventObject = EventObject,
  Context = unknown,
> extends Pick<SystemOptions, 'hooks' | 'supervision'> {
  /** By default, one that is made up from the workflow's schema. */
  readonly input?: Input;
  /** In place of `input`: each is explored. */
  readonly inputs?: readonly Input[];
  /** The caller's JSON, as for `start`. */
  readonly context?: unknown;
  /** What each role's model may say at any call. For a role with none, they are made up from the request's schema. */
  readonly replies?: Replies;
  /**
   * What a step, a tool or a `fromPromise` of this name may give, in place of running. An `Error` is thrown, and a
   * function runs in its place, with its input and scope. Any other really runs.
   */
  readonly results?: Readonly<Record<string, readonly unknown[]>>;
  /** What a person may answer to a wait of this name. By default they are made up from its schema. */
  readonly answers?: Readonly<Record<string, readonly unknown[]>>;
  /** What a caller may send, whenever the workflow's chart would take it. */
  readonly events?: readonly Event[];
  /** Default none. */
  readonly faults?: readonly Fault[];
  /** In one schedule. Default 1. Each more multiplies the schedules. */
  readonly maxFaults?: number;
  /** The code that is deployed now. Each state in which it can be stored is woken on the workflow that is checked. */
  readonly from?: AnyWorkflow;
  readonly invariants?: Invariants<RunView<Output, Context>>;
  /** Each `Role` or `Role.Action` that these inputs are not meant to wake. */
  readonly unused?: readonly string[];
  /** Puts back whatever steps and tools change. It is called before each schedule. */
  readonly beforeEach?: () => unknown;
  /**
   * Gives all that steps and tools can change, as JSON. With it, orders of theirs that leave the same world are explored
   * once. Without it, every order of theirs counts as different.
   */
  readonly world?: () => unknown;
  /** Default true. With false, no two schedules are taken to have met, whatever they look like. */
  readonly prune?: boolean;
  /** Default 10,000. */
  readonly maxSchedules?: number;
  /** Random schedules to try if `maxSchedules` is too few. Default 1,000, or ten times `maxSchedules` if that is less. */
  readonly samples?: number;
  /** Of the samples. Default 1. */
  readonly seed?: number;
  /** In one schedule. Default 1,000. A cycle that goes on for so long is taken to be endless. */
  readonly maxMoves?: number;
  /** The real time that code may take to get to its next effect or its end. Default 10,000. */
  readonly patienceMs?: number;
  /** Ends the search, which resolves with what it has found. */
  readonly signal?: AbortSignal;
  /** Called after each schedule. `queued` are known to be left, and most will lead to more. */
  readonly onProgress?: (progress: Progress) => void;
}

export type Progress = Readonly<Record<'schedules' | 'sampled' | 'queued' | 'problems', number>>;

export type ProblemKind = 'stuck' | 'loop' | 'crash' | 'unwoken' | 'invariant' | 'resume';

export interface Replay {
  /** Whether the problem showed again. */
  readonly reproduced: boolean;
  readonly trace: readonly string[];
  readonly events: readonly SystemEvent[];
  /** For each line of the trace, how many of the events have happened by then. */
  readonly at: readonly number[];
}

export interface Problem {
  readonly kind: ProblemKind;
  readonly message: string;
  /** The shortest of the schedules that showed it, one line for each thing that happened. */
  readonly trace: readonly string[];
  /** Plays that schedule again on a new system. */
  replay(options?: Pick<SystemOptions, 'logger' | 'inspect' | 'inspectText'>): Promise<Replay>;
}

/** A transition of a chart, as JSON. */
export interface Transition {
  /** The name of the workflow or the role. */
  readonly chart: string;
  /** The ids of the machine, which may be a nested one, and of the state. */
  readonly machine: string;
  readonly source: string;
  /** Empty for `always`. */
  readonly event: string;
  /** Among the state's transitions for that event. */
  readonly index: number;
  /** Such as `judging → done (judge is done, if isGood)`. */
  readonly name: string;
}

export interface Report {
  /** Whether every schedule that the options allow was run, or shown to meet one that was. `gaps` says why not. */
  readonly exhaustive: boolean;
  readonly gaps: readonly string[];
  readonly schedules: number;
  /** Random schedules, beside those. */
  readonly sampled: number;
  /** How many schedules came to each end: `done`, or the code of the error. */
  readonly endings: Readonly<Record<string, number>>;
  /** What was made up for want of an option, what was not tested, and options that were never used. */
  readonly notes: readonly string[];
  readonly problems: readonly Problem[];
  /** What no schedule took, of the workflow's chart and of the roles that have their own. */
  readonly untaken: readonly Transition[];
}

const OWN_OPTIONS = {
  results: choicesSchema,
  answers: choicesSchema,
  faults: z.array(z.enum(FAULTS)),
  maxFaults: z.int().min(0),
  from: z.custom((given) => Object(given).kind === 'workflow', 'expected a workflow'),
  unused: z.array(z.string()),
  world: callbackSchema,
  prune: z.boolean(),
  maxSchedules: z.union([z.int().min(1), z.literal(Number.POSITIVE_INFINITY)], 'expected a whole number, 1 or more'),
  samples: z.int().min(0),
  seed: z.int(),
  onProgress: callbackSchema,
  maxMoves: z.int().min(1),
  signal: z.instanceof(AbortSignal),
};

const DEFAULTS = {
  replies: {},
  results: {},
  answers: {},
  events: [],
  faults: [],
  maxFaults: 1,
  invariants: {},
  unused: [],
  prune: true,
  maxSchedules: 10_000,
  seed: 1,
  maxMoves: 1000,
  patienceMs: 10_000,
} satisfies CheckOptions;

export type Settings = CheckOptions & Required<Pick<CheckOptions, keyof typeof DEFAULTS>>;

export const settingsOf = settingsReader<Settings>('check()', OWN_OPTIONS, DEFAULTS);
