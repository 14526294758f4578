import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { type OutputFlags, outputFlags, type WatchFlags, watchFlags } from '../flags.ts';
import { type StoreFlags, storeFlag } from '../store.ts';
import { screenFor } from '../terminal.ts';

const NOTICE =
  'This demo\'s model is scripted. For a real one, set OPENAI_API_KEY and run: rolechart build "<request>" --dir <folder> (in a clone, npm link gives you that command)';

export function demo(program: Command): void {
  const command = program
    .command('demo')
    .description('watch the software team build a small project, with a scripted model and no key')
    .option('-d, --dir <folder>', 'where to build (default: a new temporary folder)');
  outputFlags(watchFlags(storeFlag(command))).action(
    async (flags: OutputFlags & StoreFlags & WatchFlags & { dir?: string }) => {
      const [{ launch }, { demoRequest }] = await Promise.all([
        import('../launch.ts'),
        import('../../software/demo.ts'),
      ]);
      screenFor(flags).write(`${NOTICE}\nRequest: ${demoRequest}\n\n`);
      const dir = flags.dir ? resolve(flags.dir) : await mkdtemp(join(tmpdir(), 'rolechart-demo-'));
      await launch({ name: 'demo' }, { job: 'build', dir, request: demoRequest }, flags);
    },
  );
}
