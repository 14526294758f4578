import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import type { SoftwareInput } from '../../machines/software/types.ts';
import type { SoftwareTeamOptions } from '../software/options.ts';
import { wrongUsage } from './exit.ts';
import { type RunFlags, runFlags, seconds, toMs, wholeNumber } from './flags.ts';
import { isAtTerminal } from './questions.ts';
import { readRequest } from './request.ts';

export interface JobFlags extends RunFlags {
  dir: string;
  runTests?: boolean;
  testCommand?: string;
  testTimeout?: number;
  setupCommand?: string;
  checkCommand?: string;
  editTests?: boolean;
  acceptFailing?: boolean;
  commands?: boolean;
  unconfinedCommands?: boolean;
  sandbox?: boolean;
  allowHost?: string[];
  toolRounds?: number;
  documents: boolean;
  commit: boolean;
  branch?: string;
  confirm?: boolean;
  gitHooks?: boolean;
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
    .option('--test-timeout <seconds>', 'time limit for one run of the tests (default: 300)', seconds)
    .option('--repair-rounds <n>', 'how often failing tests go back to the Engineer (default: 3)', wholeNumber(0))
    .option('--setup-command <command>', 'install what the tests need with this shell command')
    .option('--check-command <command>', 'run this after the tests, such as lint and types')
    .option('--edit-tests', 'let existing tests be changed where the request changes what they assert')
    .option('--accept-failing', 'commit even if tests that were already failing still fail')
    .optionsGroup("The model's commands (at a terminal, you are asked about each by default):")
    .option('--commands', 'run them in the sandbox, without asking')
    .addOption(
      new Option('--unconfined-commands', 'run them without a sandbox, for use in a container').conflicts('commands'),
    )
    .option(
      '--allow-host <host>',
      'let the sandbox reach this host; repeat it for more',
      (host: string, hosts: string[] = []) => [...hosts, host],
    )
    .option('--sandbox', 'run the test, setup and check commands in the sandbox too')
    .optionsGroup('Git:')
    .option('--no-commit', 'leave the changes uncommitted')
    .option('--branch <name>', 'commit on this new branch')
    .option('--confirm', 'show the diff, and wait for approval or feedback')
    .option('--git-hooks', "run the repository's hooks, which may run code that a model wrote")
    .optionsGroup('Team:')
    .option('--no-documents', 'write no requirements, design or tasks')
    .option('--tool-rounds <n>', 'rounds of tool calls before the Engineer must plan (default: 30)', wholeNumber(1))
    .option('--no-review', 'do not review each file, which halves the calls')
    .option('--review-rounds <n>', 'how often a review may send a file back (default: 2)', wholeNumber(0))
    .option(
      '--summarize-rounds <n>',
      'how often the final review may send files back; 0 skips it (default: 1)',
      wholeNumber(0),
    )
    .option('--concurrency <n>', 'files written at a time (default: 8)', wholeNumber(1))
    .option('--prompt-chars <n>', 'rough size of a prompt, in characters (default: 48000)', wholeNumber(8000));
  return runFlags(command);
}

export async function runJob(input: Omit<SoftwareInput, 'dir'>, flags: JobFlags): Promise<void> {
  const { dir, runTests, testCommand, review, reviewRounds, summarizeRounds, repairRounds } = flags;
  // An unset variable in a script must not stand for the current folder, or for tests that always pass.
  if (dir === '') throw wrongUsage('--dir is empty. Name a folder.');
  const { setupCommand, checkCommand, editTests, acceptFailing, sandbox, toolRounds } = flags;
  const { documents, commit, branch, confirm, gitHooks } = flags;
  for (const [name, given] of Object.entries({ test: testCommand, setup: setupCommand, check: checkCommand })) {
    if (given?.trim() === '') throw wrongUsage(`--${name}-command is empty. Give a shell command.`);
  }
  if (branch !== undefined && !commit) throw wrongUsage('Give --branch or --no-commit, not both.');
  const interactive = isAtTerminal(flags);
  const unflagged = interactive ? 'ask' : 'off';
  const options: SoftwareTeamOptions = {
    ...{ setupCommand, checkCommand, editTests, acceptFailing, sandbox, toolRounds, interactive },
    ...{ documents, commit, branch, confirm, gitHooks },
    commands: flags.unconfinedCommands ? 'allow' : flags.commands ? 'sandbox' : unflagged,
    allowHosts: flags.allowHost,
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
