import { z } from 'zod';
import type { RestartPolicy, Strategy } from '../../../machines/runtime/supervisor.ts';
import type { Supervision } from '../api/roles.ts';
import { parse } from '../base/validate.ts';

export type Policy = RestartPolicy & { readonly strategy: Strategy };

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
