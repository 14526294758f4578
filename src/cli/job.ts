import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { SoftwareInput } from '../../machines/software/types.ts';
import { wrongUsage } from './exit.ts';
import { type RunFlags, runFlags, seconds, toMs, wholeNumber } from './flags.ts';
import { readRequest } from './request.ts';

export interface JobFlags extends RunFlags {
  dir: string;
  runTests?: boolean;
  testCommand?: string;
  testTimeout?: number;
  review: boolean;
  reviewRounds?: number;
  summarizeRounds?: number;
  repairRounds?: number;
  concurrency?: number;
  promptChars?: number;
}

export function jobFlags(command: Command): Command {
  command
    .optionsGroup('Tests, which run code that a model wrote:')
    .option('--run-tests', "write tests, and run them with the language's usual command")
    .option('--test-command <command>', 'write tests, and run them with this shell command')
    .option('--test-timeout <seconds>', 'for one run of the tests (default: 300)', seconds)
    .option('--repair-rounds <n>', 'how often failing tests go back to the Engineer (default: 3)', wholeNumber(0))
    .optionsGroup('Team:')
    .option('--no-review', 'do not review each file, which halves the calls')
    .option('--review-rounds <n>', 'how often a review may send a file back (default: 2)', wholeNumber(0))
    .option('--summarize-rounds <n>', 'how often the summary may; 0 turns it off (default: 1)', wholeNumber(0))
    .option('--concurrency <n>', 'files written at a time (default: 8)', wholeNumber(1))
    .option('--prompt-chars <n>', 'about how long a prompt may be (default: 48000)', wholeNumber(8000));
  return runFlags(command);
}

export async function runJob(input: Omit<SoftwareInput, 'dir'>, flags: JobFlags): Promise<void> {
  const { dir, runTests, testCommand, review, reviewRounds, summarizeRounds, repairRounds } = flags;
  // An unset variable in a script must not stand for the current folder, or for tests that always pass.
  if (dir === '') throw wrongUsage('--dir is empty. Name a folder.');
  if (testCommand?.trim() === '') throw wrongUsage('--test-command is empty. Give a shell command.');
  const options = {
    ...{ runTests, testCommand, review, reviewRounds, summarizeRounds, repairRounds },
    concurrency: flags.concurrency,
    promptChars: flags.promptChars,
    testTimeoutMs: toMs(flags.testTimeout),
  };
  const { launch } = await import('./launch.ts');
  await launch({ name: 'software', options }, { ...input, dir: resolve(dir) }, flags);
}

/** Finishes a command whose one argument is the request. */
export function requestJob(command: Command, job: 'build' | 'change' | 'fix'): void {
  command.option('--from <file>', 'read the request from a UTF-8 file; - is standard input');
  jobFlags(command).action(async (argument: string | undefined, flags: JobFlags & { from?: string }) => {
    await runJob({ job, request: await readRequest(argument, flags.from) }, flags);
  });
}
