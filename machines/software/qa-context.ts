import type { Failure, Reply } from '../protocol.ts';
import { CAUSE, type Work } from './types.ts';

export interface TestCommand {
  command: string;
  /** The folder that it runs in. */
  cwd: string;
}

export interface TestFile {
  path: string;
  /** The files that it tests. */
  covers: readonly string[];
  checks: string;
}

export interface TestRun {
  passed: boolean;
  /** How the command ended, and the start and the end of what it printed. */
  report: string;
}

export interface WrongTest {
  path: string;
  reason: string;
}

/** It outlives a turn: a repair comes back to the same tests, and the rounds add up. */
export interface Testing {
  work: Work;
  files: readonly string[];
  command: TestCommand | null;
  proposals: number;
  refused: string | undefined;
  /** QA's own tests, the only ones that it may correct. */
  tests: readonly TestFile[];
  testsWritten: number;
  report: string;
  repairs: number;
  /** At most one correction follows each hand-over. */
  wrong: WrongTest | null;
  corrections: readonly string[];
}

export const UNTESTED: Testing = {
  // Nothing reads it before the first turn fills it.
  work: {} as Work,
  files: [],
  command: null,
  proposals: 0,
  refused: undefined,
  tests: [],
  testsWritten: 0,
  report: '',
  repairs: 0,
  wrong: null,
  corrections: [],
};

const verdict = ({ work, corrections }: Testing, tests: Work['tests'], text: string): Reply => ({
  content: [text, ...corrections].join('\n\n'),
  data: { project: work.project, written: work.written, findings: work.findings, tests } satisfies Work,
});

export const testsPassed = ({ context }: { context: Testing }): Reply => ({
  ...verdict(context, 'passed', 'The tests passed.'),
  cause: CAUSE.tested,
  finish: true,
});

export const bugReport = ({ context }: { context: Testing }): Reply => ({
  ...verdict(context, 'failed', context.report),
  cause: CAUSE.bug,
});

export const stillFailing = ({ context: { repairs, report, work } }: { context: Testing }): Failure => ({
  code: 'tests_failed',
  message: [
    `The tests still fail after ${repairs} ${repairs === 1 ? 'repair' : 'repairs'}.`,
    `The files are in ${work.project.dir}, uncommitted.\n${report}`,
  ].join(' '),
});
