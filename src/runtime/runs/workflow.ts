import type { AnyActorRef, AnyMachineSnapshot } from 'xstate';
import type { Budget } from '../api/budget.ts';
import { CancelledError, type Result, recordError, typedError } from '../api/errors.ts';
import type { RunOutcome } from '../api/events.ts';
import type { AnyWorkflow, RunRecord } from '../api/runs.ts';
import { DEFAULT_RUN_TURNS } from '../base/budget.ts';
import { toFailure } from '../base/message.ts';
import { ChartDriver, withDriver } from '../charts/driver.ts';
import { RoleHub } from '../core/hub.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Session } from '../core/session.ts';
import { Host } from '../core/session.ts';
import type { Env } from '../env/env.ts';
import type { Recorder } from '../journal/recorder.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import type { Child } from '../supervisor/supervisor.ts';
import { createChild, stopActor } from '../xstate/internals.ts';

/** No role can have this id, since a name has no slash. */
const PATH = '/';

/** The chart of a run, as a child of the run's supervisor. It is never restarted: its end is the run's. */
export class WorkflowDriver extends ChartDriver<Host> {
  readonly isWorkflow = true;
  readonly child: Child;

  constructor(session: Session, workflow: AnyWorkflow, input: unknown, onEnd: (result: Result) => void) {
    super(new Host(session), PATH);
    const id = `/${workflow.name}`;
    this.child = {
      id,
      start: (parent: AnyActorRef) =>
        void createChild(withDriver(workflow.machine), { parent, id, input, owner: this }).start(),
      exited: () => onEnd(resultOf(this.actor?.getSnapshot(), workflow.name)),
      stop: () => this.actor && stopActor(this.actor),
    };
  }
}

function resultOf(snapshot: AnyMachineSnapshot, name: string): Result {
  const { status, output, error, value } = snapshot;
  if (status === 'error') return { error: typedError(error, `The workflow ${name}`) };
  if (!snapshot.hasTag('failure')) return { value: output };
  const failure = toFailure(output, `The workflow ${name} ended in the state ${JSON.stringify(value)}.`);
  return { error: typedError(failure, `The workflow ${name}`) };
}

export const budgetOf = (env: Env, workflow: AnyWorkflow, record: RunRecord, replay: ReplayState): Budget => ({
  turns: workflow.defaultTurns ?? DEFAULT_RUN_TURNS,
  ...env.budget,
  ...workflow.budget,
  ...record.budget,
  ...replay.budget,
});

/** Returns their roles, for the caller to spawn. Every hub is whole first, since a role that resumes may reply at once. */
export function createHubs(session: Session, { hubs }: AnyWorkflow): RoleInstance[] {
  const instances = new Map([...new Set(Object.values(hubs).flat())].map((role) => [role, session.createRole(role)]));
  for (const [name, roles] of Object.entries(hubs)) {
    const hub = new RoleHub(session.env, name, session);
    for (const [role, instance] of instances) if (roles.includes(role)) hub.admit(instance);
    session.run?.hubs.set(name, hub);
  }
  return [...instances.values()];
}

/** Throws if the output has to be stored, and is not JSON. */
export function outcomeOf(result: Result, recorder: Recorder): RunOutcome {
  if ('error' in result) {
    return {
      status: result.error instanceof CancelledError ? 'cancelled' : 'failed',
      error: recordError(result.error),
    };
  }
  return { status: 'done', output: recorder.storable(result.value, 'the output') };
}
