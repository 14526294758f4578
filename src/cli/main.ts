#!/usr/bin/env node
import { Command } from 'commander';
import { answer } from './commands/answer.ts';
import { build } from './commands/build.ts';
import { cancel } from './commands/cancel.ts';
import { change } from './commands/change.ts';
import { chart } from './commands/chart.ts';
import { check } from './commands/check.ts';
import { debate } from './commands/debate.ts';
import { demo } from './commands/demo.ts';
import { fix } from './commands/fix.ts';
import { implement } from './commands/implement.ts';
import { prune } from './commands/prune.ts';
import { resume } from './commands/resume.ts';
import { runs } from './commands/runs.ts';
import { serve } from './commands/serve.ts';
import { show } from './commands/show.ts';
import { view } from './commands/view.ts';
import { worker } from './commands/worker.ts';
import { reportFailure } from './exit.ts';
import { version } from './version.ts';

const program = new Command('rolechart')
  .description('Run teams of LLM roles.')
  .version(version())
  .exitOverride()
  // `reportFailure` says it, so that every failure has one form.
  .configureOutput({ outputError: () => {} });

for (const register of [
  demo,
  build,
  implement,
  change,
  fix,
  debate,
  runs,
  show,
  resume,
  answer,
  cancel,
  prune,
  view,
  chart,
  check,
  worker,
  serve,
])
  register(program);

// A reader that has left, as `| head` does, is no reason to drop work that is paid for.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, { json: process.argv.includes('--json') });
}
