import type { Command } from 'commander';
import { type JobFlags, jobFlags, runJob } from '../job.ts';

export function implement(program: Command): void {
  const command = program
    .command('implement')
    .description("write the code for a folder's design and task documents")
    .option('-d, --dir <folder>', "the project's folder", '.')
    .option('--file <path...>', 'only these files of the task list');
  jobFlags(command).action((flags: JobFlags & { file?: string[] }) =>
    runJob({ job: 'implement', files: flags.file }, flags),
  );
}
