import type { Command } from 'commander';
import { requestJob } from '../job.ts';

export function change(program: Command): void {
  const command = program
    .command('change')
    .description('change a git repository, and its documents if it has any')
    .argument('[request]', 'what to change; without it, standard input is read')
    .option('-d, --dir <folder>', "the project's folder", '.');
  requestJob(command, 'change');
}
