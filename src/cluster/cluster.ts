import { z } from 'zod';
import { parse } from '../runtime/base/validate.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import { QueueDispatcher } from './dispatcher.ts';
import { postgres } from './store.ts';

export interface ClusterOptions {
  /** How many runs of each workflow or role a worker executes at a time. Default 50. */
  readonly concurrency?: number;
}

const optionsSchema = z.strictObject({ concurrency: z.int().min(1).default(50) });

/**
 * The options for one system of a cluster. It starts, watches and answers runs, which workers execute.
 * `system.recover()` makes it a worker, and `system.stop({ drainMs })` then hands its runs over.
 */
export function cluster(
  url: string,
  options: ClusterOptions = {},
): Required<Pick<SystemOptions, 'store' | 'dispatcher'>> {
  const { concurrency } = parse(optionsSchema, options, 'An option of cluster()');
  return { store: postgres(url), dispatcher: new QueueDispatcher(url, concurrency) };
}
