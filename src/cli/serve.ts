import type { HandlerOptions, Limits } from '../http/options.ts';
import { refuseOpenAddress, serve } from '../http/serve.ts';
import { LONGEST_TIMEOUT_MS } from '../runtime/api/clock.ts';
import { requirePrice } from '../runtime/base/budget.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import { wrongUsage } from './exit.ts';
import type { BudgetFlags, LogFlags, ModelFlags, WatchFlags } from './flags.ts';
import { loadModule } from './load-module.ts';
import { modelOf } from './model.ts';
import { onInterrupt } from './signals.ts';
import { isDatabaseUrl, type StoreFlags, storeOf } from './store.ts';
import { budgetOf, systemOf } from './system.ts';
import { print, safeLine } from './terminal.ts';

export interface ServeFlags extends ModelFlags, BudgetFlags, LogFlags, WatchFlags, StoreFlags {
  port: number;
  host: string;
  url?: string;
  allowHost?: string[];
  allowOrigin?: string[];
  dir: string;
  useWorkers?: boolean;
  showTools?: boolean;
  limit?: Partial<Limits>;
  drain: number;
}

async function storageOf(flags: ServeFlags): Promise<SystemOptions> {
  if (!flags.useWorkers) return { store: await storeOf(flags) };
  if (!isDatabaseUrl(flags.store)) throw wrongUsage('--use-workers needs PostgreSQL. Give --store a postgres:// URL.');
  return (await import('../cluster/index.ts')).cluster(flags.store);
}

/** Resolves when a signal has stopped it. */
export async function serveModule(path: string, flags: ServeFlags): Promise<void> {
  const token = process.env.ROLECHART_TOKEN?.trim() || undefined;
  // No tool and no test command needs it, and each would inherit it.
  delete process.env.ROLECHART_TOKEN;
  refuseOpenAddress(flags.host, token, 'ROLECHART_TOKEN');

  const { roles, workflows, exports, default: main, model = await modelOf(flags) } = await loadModule(path);
  const served = [...roles, ...workflows];
  if (served.length === 0) throw wrongUsage(`${path} exports no role and no workflow.`);
  const agent = served.find((definition) => definition === main);
  const budget = budgetOf(flags);
  requirePrice(budget, model);

  // Callers are not told why the server failed, so without a log nobody would be.
  const logLevel = flags.logLevel ?? (flags.log === undefined ? 'warn' : undefined);
  const system = await systemOf({ ...flags, logLevel }, { model, budget, ...(await storageOf(flags)) });
  try {
    // A store that cannot be opened ends the command, and not each request.
    await system.list({ limit: 1 });
    const server = await serve({
      system,
      serve: served,
      agent,
      token,
      authenticate: exports.authenticate as HandlerOptions['authenticate'],
      port: flags.port,
      host: flags.host,
      url: flags.url,
      hosts: flags.allowHost,
      origins: flags.allowOrigin,
      dir: flags.dir,
      showTools: flags.showTools,
      limits: flags.limit,
      recover: !flags.useWorkers,
    });
    const interrupted = new Promise<void>((resolve) => onInterrupt(resolve));
    print(`Serving ${safeLine(served.map(({ name }) => name).join(', '))} at ${server.url}`);
    print(`Routes: ${server.url}/openapi.json${token ? ' (with the bearer token)' : ''}`);
    if (agent) print(`Agent Protocol and A2A: ${safeLine(agent.name)}`);
    await interrupted;
    await server.close({ drainMs: Math.min(flags.drain * 1000, LONGEST_TIMEOUT_MS) });
  } finally {
    await system.stop();
  }
}
