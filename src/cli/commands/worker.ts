import type { Command } from 'commander';
import { wrongUsage } from '../exit.ts';
import {
  type LogFlags,
  logFlags,
  type ModelFlags,
  modelFlags,
  seconds,
  toMs,
  type WatchFlags,
  watchFlags,
  wholeNumber,
} from '../flags.ts';
import { withUserModule } from '../load-module.ts';
import { onInterrupt } from '../signals.ts';
import { isDatabaseUrl, type StoreFlags, storeFlag } from '../store.ts';
import { print, safeLine } from '../terminal.ts';

type WorkerFlags = ModelFlags & LogFlags & WatchFlags & StoreFlags & { concurrency?: number; drain: number };

async function work(file: string, flags: WorkerFlags): Promise<void> {
  if (!isDatabaseUrl(flags.store)) {
    throw wrongUsage('A worker needs PostgreSQL. Give --database-url a postgres:// URL, or set ROLECHART_STORE.');
  }
  const [{ cluster }, { loadModule }, { systemOf }] = await Promise.all([
    import('../../cluster/index.ts'),
    import('../load-module.ts'),
    import('../system.ts'),
  ]);
  const { workflows, roles, model } = await loadModule(file);
  const definitions = [...workflows, ...roles];
  if (definitions.length === 0) throw wrongUsage(`${file} exports no workflow and no role.`);
  const system = await systemOf(flags, { model, ...cluster(flags.store, { concurrency: flags.concurrency }) });
  const stopListening = onInterrupt(() => void system.stop({ drainMs: toMs(flags.drain) }));
  const stopped = system.events$.forEach((event) => {
    if (event.type !== 'warning') return;
    const about = event.runId === undefined ? '' : `${event.runId}: `;
    process.stderr.write(
      `rolechart: ${safeLine(`${about}${[...new Set([event.text, event.error.message])].join(' ')}`)}\n`,
    );
  });
  try {
    await system.recover(definitions);
    print(`Working on ${definitions.map(({ name }) => safeLine(name)).join(', ')}.`);
    await stopped;
    print('Stopped. Other workers will take over its runs.');
  } finally {
    await system.stop();
    stopListening();
  }
}

export function worker(program: Command): void {
  const command = program
    .command('worker')
    .description("run a module's workflows and roles as one worker of a PostgreSQL cluster")
    .argument('<module>', 'a file that exports workflows and roles')
    .option('--concurrency <n>', 'runs of each workflow or role at a time (default: 50)', wholeNumber(1))
    .option('--drain <seconds>', 'how long calls and tools may continue after SIGTERM', seconds, 25);
  logFlags(watchFlags(modelFlags(storeFlag(command)))).action(withUserModule(work));
}
