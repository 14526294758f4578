import type { AnyActorRef, AnyMachineSnapshot } from 'xstate';
import type { Message } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import { CancelledError, type Result, recordError, typedError } from '../api/errors.ts';
import type { RunOutcome } from '../api/events.ts';
import type { AnyWorkflow, RunRecord } from '../api/runs.ts';
import { DEFAULT_RUN_TURNS } from '../base/budget.ts';
import { toFailure } from '../base/message.ts';
import { ChartDriver } from '../charts/driver.ts';
import { RoleHub } from '../core/hub.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Session } from '../core/session.ts';
import { Host } from '../core/session.ts';
import type { Env } from '../env/env.ts';
import type { Recorder } from '../journal/recorder.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import { WORKFLOW_PATH } from '../journal/replay-state.ts';
import { diverged } from '../replay/claims.ts';
import type { Child } from '../supervisor/supervisor.ts';
import { stopActor } from '../xstate/internals.ts';

/** The chart of a run, as a child of the run's supervisor. It is never restarted: its end is the run's. */
export class WorkflowDriver extends ChartDriver<Host> {
  readonly isWorkflow = true;
  readonly child: Child;

  constructor(session: Session, workflow: AnyWorkflow, input: unknown, onEnd: (result: Result) => void) {
    super(new Host(session), WORKFLOW_PATH);
    const id = `/${workflow.name}`;
    this.child = {
      id,
      start: (parent: AnyActorRef) => {
        session.claims?.expect(undefined);
        this.create(workflow.machine, { parent, id, input });
        this.launch();
      },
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

/** Throws if a role has left the hubs of a stored run, or has joined one too late for a message that it is on. */
export function checkMembers({ hubs }: AnyWorkflow, { members, lines, forced, cursor }: ReplayState): void {
  if (cursor === 0 || forced) return;
  const names = new Set(Object.values(hubs).flatMap((roles) => roles.map(({ name }) => name)));
  const gone = [...members].find((name) => !names.has(name));
  if (gone) throw diverged(`the role ${gone} was in its hubs, and is no longer`);
  for (const [hub, roles] of Object.entries(hubs)) {
    for (const { name, on } of roles.filter((role) => !members.has(role.name))) {
      const isFor = ({ cause, to }: Message): boolean => on.includes(cause) && (to?.includes(name) ?? true);
      const missed = lines.find((line) => line.hubs.includes(hub) && isFor(line.message));
      if (missed)
        throw diverged(`the role ${name} is new, and has missed a message of the cause ${missed.message.cause}`);
    }
  }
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
