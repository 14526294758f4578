import { type Message, REQUEST } from '../message.ts';
import type { Failure } from '../protocol.ts';

export type Job = 'build' | 'implement' | 'change' | 'fix';

export interface SoftwareInput {
  /** The project's folder. For `build` it must be empty or absent. */
  dir: string;
  job: Job;
  /** What to build, change or fix. `implement` takes none. */
  request?: string;
  /** For `implement`: only these files of the task list. */
  files?: readonly string[];
}

export interface Todo {
  file: string;
  todo: string;
}

export interface SoftwareOutput {
  /** The files in the commit, relative to the project's folder. */
  changed: string[];
  /** `null` when there was nothing to do. */
  commit: string | null;
  tests: 'passed' | 'not-run';
  /** What a review or a summary still found wrong when its rounds were used up. */
  todos: Todo[];
}

/** The causes that route the team's messages. No role knows another's name. */
export const CAUSE = {
  request: REQUEST,
  requirements: 'WritePRD',
  design: 'WriteDesign',
  tasks: 'WriteTasks',
  change: 'ChangeCode',
  bug: 'FixBug',
  code: 'WriteCode',
  tested: 'RunCode',
} as const;

export interface Limits {
  /** `null` when files are not reviewed. */
  reviewRounds: number | null;
  summarizeRounds: number;
  repairRounds: number;
  concurrency: number;
  promptChars: number;
}

/** What is settled when a run opens its folder. Every path of a run is relative to `dir` and has forward slashes. */
export interface Project {
  dir: string;
  job: Job;
  only?: readonly string[];
  /** The id of the documents that the run writes or revises. `null` in a repository that has none. */
  id: string | null;
  /** What the paths of a task list are relative to. */
  sourceDir: string;
  startedAt: number;
  /** The commit that the run began on. */
  head: string | null;
  /** The branch that it commits to. `null` for a detached HEAD, and absent in runs that release 0.1.0 stored. */
  branch?: string | null;
  /** Where a file is copied before the run first overwrites it. */
  backupDir: string;
  /** The user's own test command. */
  testCommand?: string;
  /** Whether tests are run, by `testCommand` or by the command for the language. */
  runTests: boolean;
  /** Whether the project came with an `npm test`, which no model of this run has written. */
  npmTest: boolean;
  limits: Limits;
}

/** A hash of a file's bytes, or `null` for no file. */
export type Version = string | null;

/** The files that a run has changed, each with the version that it left. */
export type Written = Readonly<Record<string, Version>>;

export interface Finding extends Todo {
  /** The check that found it, whose next verdict replaces it. */
  check: string;
}

/** The `data` of every message of the team: the run so far. */
export interface Work {
  project: Project;
  written: Written;
  findings: readonly Finding[];
  tests: 'not-run' | 'failed' | 'passed';
}

export interface HandOver extends Work {
  /** The code files that the turn changed. */
  files: readonly string[];
}

/** One file to write. */
export interface Task {
  path: string;
  /** The file as the task list spells it. */
  name: string;
  /** The id of the documents that describe it. */
  id: string | null;
  /** The files that its prompt shows. Those that are being written too are waited for. */
  needs: readonly string[];
  /** What to change in it, and why. */
  note?: string;
  remove?: true;
  /** The version that a plan found. A file that ends with it has not changed. */
  base?: Version;
  /** Of what its documents say of it. */
  fingerprint?: string;
}

export interface Refusal {
  failure: Failure;
}

/** A model's proposal, or why it cannot be carried out. */
export type Checked<Proposal> = Proposal | Refusal;

/** How often a model may propose files that it cannot have. */
export const PROPOSALS = 3;

export const isRefused = (outcome: object): outcome is Refusal => 'failure' in outcome;

export const outputIn = <Output>({ event }: { event: { output: Output } }): Output => event.output;

/** The failure that an actor gave as its output. */
export const failureIn = ({ event }: { event: { output: object } }): Failure => (event.output as Refusal).failure;

export const workOf = (message: Pick<Message<unknown>, 'data'>): Work => message.data as Work;

export const withWritten = (work: Work, written: Written): Work => ({
  ...work,
  written: { ...work.written, ...written },
});

/** The version that the run left of a file, or `undefined` if it has not changed it. */
export const versionIn = (written: Written, path: string): Version | undefined =>
  Object.hasOwn(written, path) ? written[path] : undefined;

export function failureOf(error: unknown): Failure {
  const { code, message } = Object(error) as Partial<Record<keyof Failure, unknown>>;
  return { code: typeof code === 'string' ? code : 'crash', message: String(message ?? error) };
}

/** Drops one need from each cycle, so that within a cycle the file listed first is written first. */
export function withoutCycles(tasks: readonly Task[]): Task[] {
  const byPath = new Map(tasks.map((task) => [task.path, task]));
  const visiting = new Set<string>();
  const kept = new Map<string, string[]>();
  const visit = (path: string): void => {
    const task = byPath.get(path);
    if (!task || kept.has(path)) return;
    visiting.add(path);
    const needs = task.needs.filter((need) => !visiting.has(need));
    kept.set(path, needs);
    needs.forEach(visit);
    visiting.delete(path);
  };
  for (const { path } of tasks.toReversed()) visit(path);
  return tasks.map((task) => ({ ...task, needs: kept.get(task.path) ?? [] }));
}
