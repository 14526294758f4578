import type { AnyEventObject, StateValue } from 'xstate';
import { z } from 'zod';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { SystemOptions } from '../../runtime/env/env.ts';
import type { Invariants } from '../invariants.ts';
import { callbackSchema, settingsReader } from '../options.ts';
import type { PossibleReply, Replies } from '../replies.ts';

/** Written as methods, so that a function may declare the type of the actor's input. */
type OfInput<Value> = { of(input: unknown): Value }['of'];

/** One way in which an actor can end. The actor is stood in for, unless this has a `reply` or is `real`. */
export interface Outcome {
  /** What it gives, or a function of its input. For a real actor, anything that sends the chart the same way. */
  readonly output?: OfInput<unknown> | object | string | number | boolean | null;
  /** What it throws. */
  readonly error?: unknown;
  /** The real actor runs, and its model says this. */
  readonly reply?: PossibleReply;
  /** The real actor runs, and any model that it calls says the first of its `replies`. */
  readonly real?: boolean;
  /** Whether the actor can end like this with that input. */
  readonly when?: OfInput<boolean>;
}

export interface ChartView<Context = unknown> {
  readonly state: StateValue | undefined;
  readonly context: Context;
}

/** A step as the live chart took it. */
export interface PlayedStep<Context = unknown> extends ChartView<Context> {
  readonly name: string;
  readonly event: AnyEventObject;
  readonly before: ChartView<Context | undefined>;
  /** Of the system, from this step until all was still again. */
  readonly events: readonly SystemEvent[];
}

export interface PathsOptions<Input = unknown, Context = unknown> extends Pick<SystemOptions, 'hooks' | 'supervision'> {
  /** A workflow's or a chart's input, or the message of a role's turn. By default it is made up. */
  readonly input?: Input;
  /** In place of `input`: each is walked. */
  readonly inputs?: readonly Input[];
  /** The caller's JSON, as for `start` and `ask`. */
  readonly context?: unknown;
  /** What each role's model may say. Each reply is an outcome of an `ask` of that role, or of its action. */
  readonly replies?: Replies;
  /** By the name of an actor, and then by the words for the path's name. They take the place of its replies. */
  readonly outcomes?: Readonly<Record<string, Readonly<Record<string, Outcome>>>>;
  /** What a caller may send. Any other event that the chart takes is sent with nothing but its type. */
  readonly events?: readonly AnyEventObject[];
  readonly invariants?: Invariants<PlayedStep<Context>>;
  /** Puts back whatever real actors change. It is called before each path is played. */
  readonly beforeEach?: () => unknown;
  /** The contexts to try in one state, beside any with a new number or flag in it. Default 100. */
  readonly maxVisits?: number;
  /** In one path. Default 100. */
  readonly maxSteps?: number;
  /** The real time that code may take to get to its next effect or its end. Default 10,000. */
  readonly patienceMs?: number;
}

export interface PathStep {
  readonly name: string;
  /** What the chart is expected to get. The first is the event that starts it, with the `input`. */
  readonly event: AnyEventObject;
  /** Where that is expected to leave it. */
  readonly state: StateValue;
  /** Those that it takes, named as in `Coverage`. */
  readonly transitions: readonly string[];
}

export interface Played {
  readonly steps: readonly PlayedStep[];
  /** Of the run, or the reply of the role's last turn. A path that stops short of an end has neither this nor `error`. */
  readonly output?: unknown;
  readonly error?: unknown;
}

export interface Path {
  /** Such as `write says "a draft" → judge fails ⇒ failed`. No two paths have the same. */
  readonly name: string;
  readonly steps: readonly PathStep[];
  /** Plays it on a new system. Rejects if the live chart goes another way, throws, or breaks an invariant. */
  run(options?: Pick<SystemOptions, 'logger' | 'inspect' | 'inspectText'>): Promise<Played>;
}

export interface Coverage {
  /** Every transition of the chart, `always` and `after` included. Those of a nested machine are its own. */
  readonly total: number;
  readonly covered: number;
  /** Such as `judging → done (judge is done, if isGood)`. */
  readonly unreached: readonly string[];
  /** False if `maxVisits` or `maxSteps` cut the walk, so that what is unreached may yet be reachable. */
  readonly exhaustive: boolean;
}

export type Paths = readonly Path[] & {
  readonly coverage: Coverage;
  /** Names each actor that no path really runs. */
  readonly notes: readonly string[];
};

const outcomeSchema = z
  .strictObject({
    output: z.unknown(),
    error: z.unknown(),
    reply: z.unknown(),
    real: z.boolean(),
    when: callbackSchema,
  })
  .partial();

const OWN_OPTIONS = {
  outcomes: z.record(z.string(), z.record(z.string(), outcomeSchema, 'expected outcomes, by name')),
  maxVisits: z.int().min(1),
  maxSteps: z.int().min(1),
};

const DEFAULTS = {
  replies: {},
  outcomes: {},
  events: [],
  invariants: {},
  maxVisits: 100,
  maxSteps: 100,
  patienceMs: 10_000,
} satisfies PathsOptions;

export type Settings = PathsOptions & Required<Pick<PathsOptions, keyof typeof DEFAULTS>>;

export const settingsOf = settingsReader<Settings>('paths()', OWN_OPTIONS, DEFAULTS);
