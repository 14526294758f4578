import type { Failure, Reply } from '../protocol.ts';
import { CAUSE, type Finding, type HandOver, type Task, versionIn, type Work, type Written } from './types.ts';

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
}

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
});

export const unique = <Item>(items: readonly Item[]): Item[] => [...new Set(items)];

export const changedFiles = ({ tasks, work }: EngineerTurn): string[] =>
  tasks.filter(({ path, base }) => ![undefined, base].includes(versionIn(work.written, path))).map(({ path }) => path);

/** QA listens for this cause, whichever action ran last. */
export function handOver(turn: EngineerTurn): Reply {
  const files = changedFiles(turn);
  const content = files.length > 0 ? `Changed files:\n${files.join('\n')}` : 'No file was changed.';
  return { cause: CAUSE.code, content, data: { ...turn.work, files } satisfies HandOver };
}

export const noChange = ({ context: { work, plan } }: { context: EngineerTurn }): Failure => ({
  code: 'no_change',
  message: `The ${work.project.job} changed no code. The plan was:\n${plan}`,
});
