import { type Budget, DEFAULT_RUN_TURNS } from './budget.ts';
import type { Cast } from './cast.ts';
import type { AnyWorkflow } from './contracts.ts';
import { CancelledError, recordError } from './errors.ts';
import type { RunOutcome } from './events.ts';
import { RoleHub } from './hub.ts';
import { toJson } from './json.ts';
import type { Member } from './member.ts';
import type { Past } from './past.ts';
import type { Runtime } from './runtime.ts';
import type { RunRecord } from './store.ts';
import type { Result } from './workflow-chart.ts';

// What a run has and a conversation has not.

export const budgetOf = (runtime: Runtime, workflow: AnyWorkflow, record: RunRecord, past: Past): Budget => ({
  turns: workflow.defaultTurns ?? DEFAULT_RUN_TURNS,
  ...runtime.budget,
  ...workflow.budget,
  ...record.budget,
  ...past.budget,
});

/** Returns their members, for the caller to spawn. Every hub is whole first, since a role that resumes may reply at once. */
export function enlistHubs(cast: Cast, { hubs }: AnyWorkflow): Member[] {
  const members = new Map([...new Set(Object.values(hubs).flat())].map((role) => [role, cast.enlist(role)]));
  for (const [name, roles] of Object.entries(hubs)) {
    const hub = new RoleHub(cast.runtime, name, cast);
    for (const [role, member] of members) if (roles.includes(role)) hub.admit(member);
    cast.staging?.hubs.set(name, hub);
  }
  return [...members.values()];
}

/** Throws if the output has to be stored, and is not JSON. */
export function outcomeOf(result: Result, durable: boolean): RunOutcome {
  if ('error' in result) {
    return {
      status: result.error instanceof CancelledError ? 'cancelled' : 'failed',
      error: recordError(result.error),
    };
  }
  return { status: 'done', output: durable ? toJson(result.output, 'In a stored run, the output') : result.output };
}
