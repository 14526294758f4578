import type { AnyActorLogic, AnyActorRef, EventObject, PromiseActorLogic } from 'xstate';
import { CancelledError, UsageError } from '../api/errors.ts';
import { REJECT_EVENT, RESOLVE_EVENT, STOP_EVENT } from '../xstate/events.ts';
import { relay } from '../xstate/internals.ts';
import { chartAbove, driverOf, type TaskCode, tasks } from './driver.ts';

interface TaskSnapshot {
  readonly status: 'active' | 'done' | 'error' | 'stopped';
  readonly key: string | undefined;
  readonly input: unknown;
  readonly output: unknown;
  readonly error: unknown;
}

export type Task<Code, Output, Input> = (code: Code, input: Input, self: AnyActorRef) => Output | Promise<Output>;

/** Like `fromPromise`, but the chart's host runs the code, under a key that names the event which entered its state. */
export function taskActor<Code extends TaskCode, Output, Input>(
  run: Task<Code, Output, Input>,
): PromiseActorLogic<Output, Input> {
  const logic: AnyActorLogic = {
    getInitialSnapshot: ({ self }, input): TaskSnapshot => ({
      status: 'active',
      key: chartAbove(self)?.keyOf(self.id, input),
      input,
      output: undefined,
      error: undefined,
    }),
    start({ key = '', input }: TaskSnapshot, { self }) {
      const code = chartAbove(self)?.host.invoke(key, self.id, input);
      if (!code) {
        const fix = 'Run it with system.start(), and name each nested machine in setup({ actors }).';
        throw new UsageError('invalid_argument', `"${self.id}" was invoked by a chart that no system drives. ${fix}`);
      }
      driverOf.set(self, code);
      code.start(
        () => run(code as Code, input as Input, self),
        (result) => {
          const event =
            'error' in result
              ? { type: REJECT_EVENT, data: result.error }
              : { type: RESOLVE_EVENT, data: result.value };
          relay(self, self, event);
        },
      );
    },
    transition(snapshot: TaskSnapshot, event: EventObject & { data?: unknown }, { self }): TaskSnapshot {
      if (event.type === RESOLVE_EVENT) return { ...snapshot, status: 'done', input: undefined, output: event.data };
      if (event.type === REJECT_EVENT) return { ...snapshot, status: 'error', input: undefined, error: event.data };
      if (event.type !== STOP_EVENT) return snapshot;
      const code = driverOf.get(self) as TaskCode;
      const left = (): CancelledError => new CancelledError('cancelled', `The state that invoked ${self.id} was left.`);
      if (!code.ended) code.abort(chartAbove(self)?.host.closedBy ?? left());
      return { ...snapshot, status: 'stopped', input: undefined };
    },
    getPersistedSnapshot: (snapshot) => snapshot,
  };
  tasks.add(logic);
  return logic as PromiseActorLogic<Output, Input>;
}
