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

export interface SoftwareOutput<Tests extends string = 'passed' | 'not-run'> {
  /** The files in the commit, relative to the project's folder. */
  changed: string[];
  /** `null` when there was nothing to do, and with `commit: false`. */
  commit: string | null;
  tests: Tests;
  /** What a review or a summary still found wrong when its rounds were used up. */
  todos: Todo[];
  /** What the run changed, as a unified diff, without the team's documents and lock files. */
  diff: string;
  /** Tests that were there before the run, and that it changed. */
  testsChanged: string[];
  /** The tests that failed before the change, as their runner names them. */
  failedBefore: string[];
}

export type TestVerdict = 'passed' | 'not-run' | 'no-new-failures';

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
  /** Whether the last rewrite of a file goes unreviewed. */
  short?: boolean;
}

/** What the user allows and wants. Runs of version 1 have none of it. */
export interface Rules {
  commands: 'off' | 'ask' | 'sandbox' | 'allow';
  allowHosts: readonly string[];
  /** Whether the user's own commands are confined too. */
  sandbox: boolean;
  editTests: boolean;
  /** Whether somebody answers the run's waits. */
  interactive: boolean;
  documents: boolean;
  commit: boolean;
  newBranch: string;
  confirm: boolean;
  gitHooks: boolean;
  setupCommand: string;
  checkCommand: string;
  testTimeoutMs: number;
  toolRounds: number;
}

/** What is settled when a run opens its folder. Every path of a run is relative to `dir` and has forward slashes. */
export interface Project extends Partial<Rules> {
  /** A git tree of the working files as the run found them. */
  snapshot?: string;
  /** Files that the request asks for by name, and that were not there. */
  named?: readonly string[];
  /** Files that the documents listed before the run, and that were not there. */
  unwritten?: readonly string[];
  dir: string;
  /** The real folder, where `dir` is a copy of its old code. */
  origin?: string;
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
  tests: TestVerdict | 'failed';
  /** How each test command ended before the change, by `keyOf`. */
  baseline?: Readonly<Record<string, Baseline>>;
  /** The Engineer's word that the tests which failed before have nothing to do with the request. */
  unrelated?: boolean;
  /** Whether the Engineer has seen the tests fail, by its tool. */
  sawFailure?: boolean;
  /** Existing tests that the run has changed. */
  testsChanged?: readonly string[];
  /** Tests that QA wrote, which the Engineer may not touch. */
  qaTests?: readonly string[];
  /** What a person has allowed or refused, so that they are asked once. */
  answers?: Readonly<Record<string, boolean>>;
  /** What the user said of the diff, oldest first. */
  feedback?: readonly string[];
  commitMessage?: string;
  /** The manifests as they were when the setup command last succeeded. */
  setUp?: string;
}

export interface TestCommand {
  command: string;
  /** The folder that it runs in. */
  cwd: string;
  /** The text of a script that this run wrote, which counts as a model's command. */
  script?: string;
}

export const keyOf = ({ command, cwd }: TestCommand): string => `${cwd}: ${command}`;

export interface Baseline {
  passed: boolean;
  /** The failed tests, if the runner's report names them all. */
  failures?: readonly string[];
  /** A few lines of the output on why it failed. */
  reason?: string;
}

export const failedBefore = ({ baseline = {} }: Work): string[] =>
  Object.values(baseline).flatMap(({ failures = [] }) => failures);

export interface HandOver extends Work {
  /** The code files that the turn changed. */
  files: readonly string[];
  /** The Engineer's own account of the turn. */
  plan?: string;
  /** Whether the Engineer has tested its change with tests that it wrote or changed. */
  hasTests?: boolean;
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
  /** A tool has changed it already, so it is only reviewed and recorded. */
  made?: true;
  /** Whether it is a test, or sets tests up. */
  isTest?: boolean;
  /** It is a test that was there before the run. */
  isOldTest?: boolean;
  /** It is such a test, changed by the user's leave: it may not be weakened, and a review must accept the change. */
  isKept?: boolean;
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

export const unique = <Item>(items: readonly Item[]): Item[] => [...new Set(items)];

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
