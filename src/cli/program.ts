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
import { settle } from './commands/settle.ts';
import { show } from './commands/show.ts';
import { undo } from './commands/undo.ts';
import { view } from './commands/view.ts';
import { worker } from './commands/worker.ts';
import { version } from './version.ts';

const GROUPS = {
  'Run a built-in team:': [demo, build, implement, change, fix, undo, debate],
  'Manage stored runs:': [runs, show, resume, answer, settle, cancel, prune],
  'Inspect and test:': [view, chart, check],
  'Deploy:': [worker, serve],
};

export function createProgram(): Command {
  const program = new Command('rolechart')
    .description('Run teams of LLM roles.')
    .version(version())
    .exitOverride()
    // `reportFailure` says it, so that every failure has one form.
    .configureOutput({ outputError: () => {} });
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of commands) register(program);
  }
  return program;
}
