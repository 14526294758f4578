import type { Failure, Reply } from '../protocol.ts';
import { CAUSE, keyOf, type TestCommand, unique, type Work, type Written, withWritten } from './types.ts';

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
  /** Whether every test that failed had failed before the change. */
  onlyOld?: boolean;
  /** What else the run has learned or written. */
  update?: Partial<Work>;
}

export interface Suite {
  /** Those of the changed files' packages. The first is the one that new tests are written for. */
  commands: readonly TestCommand[];
  answers: Work['answers'];
}

export interface WrongTest {
  path: string;
  reason: string;
}

/** It outlives a turn: a repair comes back to the same tests, and the rounds add up. */
export interface Testing {
  work: Work;
  files: readonly string[];
  /** The Engineer's account of its last turn. */
  plan?: string;
  /** Whether the Engineer has written tests of its own. */
  hasTests?: boolean;
  commands: readonly TestCommand[];
  /** Every file that the Engineer has changed in the run. */
  changed: readonly string[];
  planned: boolean;
  /** Whether the request has examples, and they pass. */
  examplesPassed: boolean;
  /** Whether the last failure has been laid on the code. */
  judged: boolean;
  onlyOld: boolean;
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
  commands: [],
  changed: [],
  planned: false,
  examplesPassed: false,
  judged: false,
  onlyOld: false,
  proposals: 0,
  refused: undefined,
  tests: [],
  testsWritten: 0,
  report: '',
  repairs: 0,
  wrong: null,
  corrections: [],
};

export const hasOldTests = ({ work, commands }: Testing): boolean =>
  commands.some((test) => work.baseline?.[keyOf(test)]);

export function withoutWrongTest({ work, tests, wrong, corrections }: Testing, written: Written): Partial<Testing> {
  const { path, reason } = wrong as WrongTest;
  const left = tests.filter((test) => test.path !== path);
  const todo = `QA called this test of its own wrong, could not correct it, and withdrew it. Write it anew. ${reason}`;
  return {
    work: { ...withWritten(work, written), findings: [...work.findings, { file: path, todo, check: 'tasks' }] },
    tests: left,
    testsWritten: left.length,
    planned: left.length > 0,
    corrections: corrections.slice(0, -1),
  };
}

const verdict = ({ work, corrections, tests: own }: Testing, tests: Work['tests'], text: string): Reply => ({
  content: [text, ...corrections].join('\n\n'),
  data: { ...work, tests, qaTests: unique(own.map(({ path }) => path)) } satisfies Work,
});

const ending =
  (tests: Work['tests'], text: string) =>
  ({ context }: { context: Testing }): Reply => ({
    ...verdict(context, tests, text),
    cause: CAUSE.tested,
    finish: true,
  });

export const testsPassed = ending('passed', 'The tests passed.');
export const noNewFailures = ending('no-new-failures', 'Only tests that failed before the change still fail.');
export const notTested = ending('not-run', 'No tests were run.');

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

export const notRepaired = ({ context: { plan, report, work } }: { context: Testing }): Failure => ({
  code: 'tests_failed',
  message: [
    `The tests fail, and the Engineer changed nothing to repair them. It says:\n${plan}`,
    `The files are in ${work.project.dir}, uncommitted.\n${report}`,
  ].join('\n'),
});
