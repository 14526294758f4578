import { type Command, InvalidArgumentError } from 'commander';
import { amount, budgetFlags, logFlags, modelFlags, watchFlags, wholeNumber } from '../flags.ts';
import { withUserModule } from '../load-module.ts';
import type { ServeFlags } from '../serve.ts';
import { storeFlag } from '../store.ts';

const listed = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Expected a port, from 0 to 65535.');
}

function limit(text: string, earlier: object = {}): object {
  const [, name, value] = /^(\w+)=(.*)$/.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Expected a name and a number, such as runs=20.');
  return { ...earlier, [name]: wholeNumber(0)(value as string) };
}

export function serve(program: Command): void {
  const command = program
    .command('serve')
    .description("serve a module's roles and workflows over HTTP, and its default export over Agent Protocol and A2A")
    .argument('<module>', 'a file that exports roles and workflows, and may export `model` and `authenticate`')
    .option('-p, --port <n>', 'the port; 0 picks a free one', port, 8000)
    .option('--host <address>', 'the address to listen on; any but loopback needs ROLECHART_TOKEN', '127.0.0.1')
    .option('--url <url>', 'the public address, if it is behind a proxy')
    .option('--allow-host <name>', 'another Host to accept; may be repeated', listed)
    .option('--allow-origin <origin>', 'the origin of a page that may call it; may be repeated', listed)
    .option('-d, --dir <folder>', 'where tasks keep their files', '.rolechart/files')
    .option('--use-workers', 'leave all work to `rolechart worker`s on the same PostgreSQL')
    .option('--show-tools', "show tools' arguments and results in events")
    .option('--limit <name=n>', 'change a limit, such as runs=20; may be repeated', limit)
    .option('--drain <seconds>', 'how long work may continue after Ctrl-C or SIGTERM', amount, 10);
  watchFlags(logFlags(budgetFlags(modelFlags(storeFlag(command))))).action(
    withUserModule(async (module: string, flags: ServeFlags) => {
      const { serveModule } = await import('../serve.ts');
      await serveModule(module, flags);
    }),
  );
}
