import type { Command } from 'commander';
import { requestJob } from '../job.ts';

export function fix(program: Command): void {
  const command = program
    .command('fix')
    .description('fix a bug in a git repository')
    .argument('[report]', 'what goes wrong; without it, standard input is read')
    .option('-d, --dir <folder>', "the project's folder", '.');
  requestJob(command, 'fix');
}
