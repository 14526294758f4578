import { openai } from '../model/openai/openai.ts';
import type { Budget } from '../runtime/api/budget.ts';
import { recordError } from '../runtime/api/errors.ts';
import type { Model } from '../runtime/api/model.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import type { Logger } from '../runtime/env/log.ts';
import { createSystem, type System } from '../runtime/system.ts';
import { wrongUsage } from './exit.ts';
import { type BudgetFlags, DEFAULT_MODEL, type LogFlags, type ModelFlags, toMs, type WatchFlags } from './flags.ts';
import { watched } from './watch.ts';

export function modelOf({ model, baseUrl, inputPrice, outputPrice, idleTimeout, ...flags }: ModelFlags): Model {
  if (baseUrl && !model?.trim()) {
    throw wrongUsage("Name one of the server's models with --model, or set OPENAI_MODEL.");
  }
  const isPriced = inputPrice !== undefined && outputPrice !== undefined;
  if (!isPriced && (inputPrice ?? outputPrice) !== undefined) {
    throw wrongUsage('Give both --input-price and --output-price.');
  }
  return openai(model?.trim() || DEFAULT_MODEL, {
    baseURL: baseUrl,
    maxTokens: flags.maxTokens,
    temperature: flags.temperature,
    retries: flags.retries,
    idleTimeoutMs: toMs(idleTimeout),
    usdPerMillion: isPriced ? { input: inputPrice, output: outputPrice } : undefined,
  });
}

export const budgetOf = (flags: BudgetFlags): Budget => ({
  turns: flags.budgetTurns,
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
  const [model, logger] = [options.model ?? modelOf(flags), await loggerOf(flags)];
  return watched(flags, (inspection) => createSystem({ ...inspection, ...options, model, logger }));
}
