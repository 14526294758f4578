import type { Command } from 'commander';
import { requestJob } from '../job.ts';

export function build(program: Command): void {
  const command = program
    .command('build')
    .description('turn a request into a new git repository')
    .argument('[request]', 'what to build; without it, standard input is read')
    .requiredOption('-d, --dir <folder>', 'where to build: a new or empty folder');
  requestJob(command, 'build');
}
