import type { Command } from 'commander';
import { runFlags } from '../flags.ts';
import type { GoOnFlags } from '../resume.ts';
import { recipeOf } from '../saved.ts';
import { commandFor, findRun } from '../store.ts';
import { print, printJson } from '../terminal.ts';
import { moduleFlag, withStoreAndModule } from './resume.ts';

export function answer(program: Command): void {
  const command = program
    .command('answer')
    .description('answer a run that is waiting for a person')
    .argument('<run>', "the run's id, or a unique prefix")
    .argument('<value>', 'JSON, yes, no, or text')
    .option('--wait <id>', 'which question, if it has several');
  runFlags(moduleFlag(command)).action((id: string, text: string, flags: GoOnFlags & { wait?: string }) =>
    withStoreAndModule(flags, async (store) => {
      const { answerFor } = await import('../read-answer.ts');
      const { post } = await import('../../runtime/runs/offline.ts');
      const record = await findRun(store, id);
      const given = await answerFor(store, record.id, text, flags.wait);
      if (flags.module !== undefined || recipeOf(record)) {
        return (await import('../resume.ts')).goOn(store, record, command, given);
      }
      await post(store, record.id, { type: 'answer', ...given });
      if (flags.json) return printJson({ id: record.id, ...given });
      print("The answer is stored. The run's program or a worker will continue it, or you can run:");
      print(`  ${commandFor('resume', record.id, flags, '--module <file>')}`);
    }),
  );
}
