import type { Budget } from '../runtime/api/budget.ts';
import { recordError } from '../runtime/api/errors.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import type { Logger } from '../runtime/env/log.ts';
import { createSystem, type System } from '../runtime/system.ts';
import { wrongUsage } from './exit.ts';
import { type BudgetFlags, type LogFlags, type ModelFlags, toMs, type WatchFlags } from './flags.ts';
import { modelOf } from './model.ts';
import { watched } from './watch.ts';

export const budgetOf = (flags: BudgetFlags): Budget => ({
  turns: flags.budgetTurns,
  calls: flags.budgetCalls,
  tokens: flags.budgetTokens,
  usd: flags.budgetUsd,
  ms: toMs(flags.budgetSeconds),
});

async function loggerOf({ log, logLevel }: LogFlags): Promise<Logger | undefined> {
  if (log === undefined && logLevel === undefined) return undefined;
  const { default: pino } = await import('pino');
  try {
    const dest = log === undefined || log === '-' ? process.stderr.fd : log;
    return pino<never>({ level: logLevel ?? 'info' }, pino.destination({ dest, sync: true }));
  } catch (error) {
    throw wrongUsage(`The --log file cannot be written: ${recordError(error).message}`);
  }
}

/** `options` win over the flags. Whoever makes the system stops it, as `drive` does. */
export async function systemOf(
  flags: ModelFlags & LogFlags & WatchFlags,
  options: SystemOptions = {},
): Promise<System> {
  const [model, logger] = [options.model ?? (await modelOf(flags)), await loggerOf(flags)];
  return watched(flags, (inspection) =>
    createSystem({ ...inspection, keepPrompts: flags.keepPrompts, ...options, model, logger }),
  );
}
