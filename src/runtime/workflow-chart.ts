import type { AnyActorRef, AnyMachineSnapshot } from 'xstate';
import type { Cast } from './cast.ts';
import { Chart, charted } from './chart.ts';
import type { AnyWorkflow } from './contracts.ts';
import { type RolechartError, typedError } from './errors.ts';
import { toFailure } from './reply.ts';
import type { Child } from './supervisor.ts';
import { createChild, stopActor } from './xstate.ts';

export type Result = { readonly output: unknown } | { readonly error: RolechartError };

/** No role can have this id, since a name has no slash. */
const PATH = '/';

/** The chart of a run, as a child of the run's supervisor. It is never restarted: its end is the run's. */
export class WorkflowChart extends Chart {
  readonly child: Child;

  constructor(cast: Cast, workflow: AnyWorkflow, input: unknown, onEnd: (result: Result) => void) {
    super(cast, PATH);
    const id = `/${workflow.name}`;
    this.child = {
      id,
      start: (parent: AnyActorRef) =>
        void createChild(charted(workflow.machine), { parent, id, input, owner: this }).start(),
      exited: () => onEnd(resultOf(this.actor?.getSnapshot(), workflow.name)),
      stop: () => this.actor && stopActor(this.actor),
    };
  }
}

function resultOf(snapshot: AnyMachineSnapshot, name: string): Result {
  const { status, output, error, value } = snapshot;
  if (status === 'error') return { error: typedError(error, `The workflow ${name}`) };
  if (!snapshot.hasTag('failure')) return { output };
  const failure = toFailure(output, `The workflow ${name} ended in the state ${JSON.stringify(value)}.`);
  return { error: typedError(failure, `The workflow ${name}`) };
}
