import type { Failure, Reply } from '../protocol.ts';
import type { Conversation } from './investigate.ts';
import {
  CAUSE,
  type Finding,
  type HandOver,
  type Task,
  type Version,
  versionIn,
  type Work,
  type Written,
} from './types.ts';

/** What the Engineer has asked to see of the repository. */
export interface Focus {
  search: readonly string[];
  read: readonly string[];
}

export interface Assignment {
  tasks: readonly Task[];
  plan?: string;
  /** Listed files that are left to the user. */
  findings: readonly Finding[];
  written: Written;
}

export interface Summary {
  check: string;
  findings: readonly Finding[];
  /** The files of the findings that may be written again. */
  tasks: readonly Task[];
  written: Written;
  /** A repair has taken back what the request asked for. */
  undone?: boolean;
}

/** What outlives a turn. */
export interface EngineerMemory {
  conversation: Conversation;
  /** The model could not work with tools, so it is shown the code. */
  toolless: boolean;
  /** For each file of code that the run has changed, the version that it had before. */
  originals: Readonly<Record<string, Version | undefined>>;
}

export type Engineering = EngineerTurn & EngineerMemory;

/** All that the Engineer knows of the turn under way. */
export interface EngineerTurn {
  cause: string;
  work: Work;
  focus: Focus;
  looks: number;
  proposals: number;
  refused: string | undefined;
  plan: string | undefined;
  queue: readonly Task[];
  /** Every task of this turn, once a file. */
  tasks: readonly Task[];
  batches: number;
  /** The ids of the documents whose code is still to be summarized. */
  unsummarized: readonly (string | null)[];
  /** How often to-dos have gone back into the conversation. */
  returns: number;
  /** Whether what is in `work.findings` has yet to be answered. */
  hasNewFindings: boolean;
}

export const newTurn = (cause: string, work: Work): EngineerTurn => ({
  cause,
  work,
  focus: { search: [], read: [] },
  looks: 0,
  proposals: 0,
  refused: undefined,
  plan: undefined,
  queue: [],
  tasks: [],
  batches: 0,
  unsummarized: [],
  returns: 0,
  hasNewFindings: false,
});

export const changedFiles = ({ tasks, work }: EngineerTurn): string[] =>
  tasks.filter(({ path, base }) => ![undefined, base].includes(versionIn(work.written, path))).map(({ path }) => path);

/** QA listens for this cause, whichever action ran last. */
export function handOver(turn: EngineerTurn): Reply {
  const files = changedFiles(turn);
  const content = files.length > 0 ? `Changed files:\n${files.join('\n')}` : 'No file was changed.';
  const hasTests = turn.tasks.some(({ path, isTest, made }) => isTest && made && files.includes(path));
  return { cause: CAUSE.code, content, data: { ...turn.work, files, plan: turn.plan, hasTests } satisfies HandOver };
}

/** The tasks of the turn with those of one more batch. A file keeps the version that it began the turn with. */
export function withBatch(tasks: readonly Task[], batch: readonly Task[]): Task[] {
  const byPath = new Map(tasks.map((task) => [task.path, task]));
  for (const task of batch) byPath.set(task.path, { ...task, base: (byPath.get(task.path) ?? task).base });
  return [...byPath.values()];
}

/** The to-dos that may still go back into the conversation. */
export function openFindings({ work: { findings, project }, returns }: EngineerTurn): Finding[] {
  const { reviewRounds, summarizeRounds } = project.limits;
  return findings.filter(
    ({ check }) => check !== 'tasks' && returns < (check === 'review' ? (reviewRounds ?? 1) : summarizeRounds),
  );
}

/** The files that the request names and that the run has not written, in any folder. */
export const missingFiles = ({ work: { project, written } }: EngineerTurn): string[] =>
  (project.named ?? []).filter(
    (name) => !Object.entries(written).some(([path, version]) => version !== null && `/${path}`.endsWith(`/${name}`)),
  );

export const namedTask = (path: string, id: string | null): Task => ({ path, name: path, id, needs: [], base: null });

export const rejectedTests = ({ work, tasks }: EngineerTurn): Finding[] =>
  work.findings.filter(
    ({ file, check }) => check === 'review' && tasks.some(({ path, isKept }) => isKept && path === file),
  );

export const testRejected = ({ context }: { context: EngineerTurn }): Failure => ({
  code: 'protected_file',
  message: [
    'The review does not accept how existing tests were changed.',
    ...rejectedTests(context).map(({ file, todo }) => `${file}: ${todo}`),
  ].join('\n'),
});

export const fileMissing = ({ context }: { context: EngineerTurn }): Failure => ({
  code: 'missing_file',
  message: `The request asks for ${missingFiles(context).join(' and ')}, which the team did not write.`,
});

export const requestUndone = ({ context: { plan } }: { context: EngineerTurn }): Failure => ({
  code: 'request_undone',
  message: `To pass the tests, the repair took back what was asked for. If the request changes what a test asserts, allow that with the option editTests. The Engineer says:\n${plan}`,
});

export const noChange = ({ context: { work, plan } }: { context: EngineerTurn }): Failure => ({
  code: 'no_change',
  message: `The ${work.project.job} changed no code. The plan was:\n${plan}`,
});
