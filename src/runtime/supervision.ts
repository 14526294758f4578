import { z } from 'zod';
import type { Strategy } from '../../machines/supervisor.ts';
import { parse } from './schema.ts';

/** What happens after a crash. A role's settings override its workflow's, and those the system's. */
export interface Supervision {
  /**
   * Who else is restarted: nobody (`one-for-one`, the default), all its siblings, or those spawned after it. A sibling
   * loses the turn that it has under way, so on a system the last two touch roles that may be unrelated.
   */
  readonly strategy?: Strategy;
  /** Default true. With false, one crash stops the role for good, and its parent is not told. */
  readonly restart?: boolean;
  /** Default 5. One more crash within `periodMs` and the supervisor gives up on the role and escalates. */
  readonly maxRestarts?: number;
  /** Default 60,000. A role that crashes less often than the limit allows is restarted for ever. */
  readonly periodMs?: number;
  /** From 100 ms, doubling up to 10,000 by default. The role's queue waits meanwhile. */
  readonly backoff?: { readonly initialMs?: number; readonly maxMs?: number };
}

export type Policy = Required<Omit<Supervision, 'backoff'>> & {
  readonly backoff: { initialMs: number; maxMs: number };
};

export const DEFAULT_POLICY: Policy = {
  strategy: 'one-for-one',
  restart: true,
  maxRestarts: 5,
  periodMs: 60_000,
  backoff: { initialMs: 100, maxMs: 10_000 },
};

const ms = z.number().min(0);
const supervisionSchema = z
  .strictObject({
    strategy: z.enum(['one-for-one', 'one-for-all', 'rest-for-one']),
    restart: z.boolean(),
    maxRestarts: z.union([z.int().min(0), z.literal(Number.POSITIVE_INFINITY)]),
    periodMs: ms,
    backoff: z.strictObject({ initialMs: ms, maxMs: ms }).partial(),
  })
  .partial();

export function checkSupervision(supervision: Supervision | undefined): void {
  if (supervision !== undefined) parse(supervisionSchema, supervision, 'The supervision');
}

export function overriding(policy: Policy, supervision: Supervision | undefined): Policy {
  if (!supervision) return policy;
  return {
    strategy: supervision.strategy ?? policy.strategy,
    restart: supervision.restart ?? policy.restart,
    maxRestarts: supervision.maxRestarts ?? policy.maxRestarts,
    periodMs: supervision.periodMs ?? policy.periodMs,
    backoff: {
      initialMs: supervision.backoff?.initialMs ?? policy.backoff.initialMs,
      maxMs: supervision.backoff?.maxMs ?? policy.backoff.maxMs,
    },
  };
}
