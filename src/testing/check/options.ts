import type { EventObject, StateValue } from 'xstate';
import { z } from 'zod';
import type { Message } from '../../../machines/message.ts';
import type { RunError } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { SystemOptions } from '../../runtime/env/env.ts';
import type { Invariants } from '../invariants.ts';
import { callbackSchema, choicesSchema, settingsReader } from '../options.ts';
import type { Replies } from '../replies.ts';

export const FAULTS = ['error', 'interrupt', 'crash'] as const;

/** `error`: an effect fails. `interrupt`: a caller interrupts a turn. `crash`: a role crashes in a turn. */
export type Fault = (typeof FAULTS)[number];

/** A run as an invariant sees it: after each move, and at its end. */
export interface RunView<Output = unknown> {
  readonly status: 'running' | 'done' | 'failed';
  readonly output: Output | undefined;
  readonly error: RunError | undefined;
  /** Of the workflow's chart. */
  readonly state: StateValue | undefined;
  readonly context: unknown;
  /** All that was replied or broadcast, in order. */
  readonly messages: readonly Message[];
  /** By name, those that have been started. */
  readonly roles: Readonly<Record<string, { readonly state: StateValue; readonly memory: readonly Message[] }>>;
  /** Those that have been put in so far. */
  readonly faults: readonly Fault[];
}

export interface CheckOptions<Input = unknown, Output = unknown, Event extends EventObject = EventObject>
  extends Pick<SystemOptions, 'hooks' | 'supervision'> {
  /** By default, one that is made up from the workflow's schema. */
  readonly input?: Input;
  /** In place of `input`: each is explored. */
  readonly inputs?: readonly Input[];
  /** The caller's JSON, as for `start`. */
  readonly context?: unknown;
  /** What each role's model may say at any call. For a role with none, they are made up from the request's schema. */
  readonly replies?: Replies;
  /** What a step or a tool of this name may give, in place of running. An `Error` is thrown. Any other really runs. */
  readonly results?: Readonly<Record<string, readonly unknown[]>>;
  /** What a person may answer to a wait of this name. By default they are made up from its schema. */
  readonly answers?: Readonly<Record<string, readonly unknown[]>>;
  /** What a caller may send, whenever the workflow's chart would take it. */
  readonly events?: readonly Event[];
  /** Default none. */
  readonly faults?: readonly Fault[];
  /** In one schedule. Default 1. Each more multiplies the schedules. */
  readonly maxFaults?: number;
  readonly invariants?: Invariants<RunView<Output>>;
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
  /** In one schedule. Default 1,000. A cycle that goes on for so long is taken to be endless. */
  readonly maxMoves?: number;
  /** The real time that code may take to get to its next effect or its end. Default 10,000. */
  readonly patienceMs?: number;
  /** Ends the search, which resolves with what it has found. */
  readonly signal?: AbortSignal;
}

export type ProblemKind = 'stuck' | 'loop' | 'crash' | 'unwoken' | 'invariant';

export interface Replay {
  /** Whether the problem showed again. */
  readonly reproduced: boolean;
  readonly trace: readonly string[];
  readonly events: readonly SystemEvent[];
}

export interface Problem {
  readonly kind: ProblemKind;
  readonly message: string;
  /** The shortest of the schedules that showed it, one line for each thing that happened. */
  readonly trace: readonly string[];
  /** Plays that schedule again on a new system. */
  replay(options?: Pick<SystemOptions, 'logger' | 'inspect' | 'inspectText'>): Promise<Replay>;
}

export interface Report {
  /** Whether every schedule that the options allow was run, or shown to meet one that was. `gaps` says why not. */
  readonly exhaustive: boolean;
  readonly gaps: readonly string[];
  readonly schedules: number;
  /** How many schedules came to each end: `done`, or the code of the error. */
  readonly endings: Readonly<Record<string, number>>;
  /** What was made up for want of an option, and options that were never used. */
  readonly notes: readonly string[];
  readonly problems: readonly Problem[];
}

const OWN_OPTIONS = {
  results: choicesSchema,
  answers: choicesSchema,
  faults: z.array(z.enum(FAULTS)),
  maxFaults: z.int().min(0),
  unused: z.array(z.string()),
  world: callbackSchema,
  prune: z.boolean(),
  maxSchedules: z.union([z.int().min(1), z.literal(Number.POSITIVE_INFINITY)], 'expected a whole number, 1 or more'),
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
  maxMoves: 1000,
  patienceMs: 10_000,
} satisfies CheckOptions;

export type Settings = CheckOptions & Required<Pick<CheckOptions, keyof typeof DEFAULTS>>;

export const settingsOf = settingsReader<Settings>('check()', OWN_OPTIONS, DEFAULTS);
