import type { AnyActorLogic, AnyActorRef, EventObject, PromiseActorLogic } from 'xstate';
import { CancelledError, recordError, UsageError } from '../api/errors.ts';
import { Invocation } from '../core/invocation.ts';
import { relay, STOP_EVENT } from '../xstate/internals.ts';
import { type ChartDriver, chartAbove, driverOf } from './driver.ts';

interface TaskSnapshot {
  readonly status: 'active' | 'done' | 'error' | 'stopped';
  readonly key: string | undefined;
  readonly input: unknown;
  readonly output: unknown;
  readonly error: unknown;
}

const RESOLVE = 'xstate.promise.resolve';
const REJECT = 'xstate.promise.reject';

type Run<Output, Input> = (invocation: Invocation, input: Input, self: AnyActorRef) => Output | Promise<Output>;

const tasks = new WeakSet<object>();

export const isTask = (logic: unknown): boolean => tasks.has(logic as object);

/** Like `fromPromise`, but the code gets an invocation, whose key names the event that entered its state. */
export function task<Output, Input>(run: Run<Output, Input>): PromiseActorLogic<Output, Input> {
  const logic: AnyActorLogic = {
    getInitialSnapshot: ({ self }, input): TaskSnapshot => ({
      status: 'active',
      key: chartAbove(self)?.keyOf(self.id),
      input,
      output: undefined,
      error: undefined,
    }),
    start({ key = '', input }: TaskSnapshot, { self }) {
      const invocation = invoke(chartAbove(self), key, self);
      const settle = (type: string, data: unknown): void => {
        if (invocation.ended) return;
        invocation.close();
        relay(self, self, { type, data } as EventObject);
      };
      // Never at once: code that called back into the runtime would find it in the middle of a step.
      Promise.resolve(invocation.session.env.yieldToEventLoop())
        .then(() => (invocation.ended ? undefined : run(invocation, input as Input, self)))
        .then(
          (output) => settle(RESOLVE, output),
          (error) =>
            settle(REJECT, error instanceof Error ? error : new Error(recordError(error).message, { cause: error })),
        );
    },
    transition(snapshot: TaskSnapshot, event: EventObject & { data?: unknown }, { self }): TaskSnapshot {
      if (event.type === RESOLVE) return { ...snapshot, status: 'done', input: undefined, output: event.data };
      if (event.type === REJECT) return { ...snapshot, status: 'error', input: undefined, error: event.data };
      if (event.type !== STOP_EVENT) return snapshot;
      const invocation = driverOf.get(self) as Invocation;
      if (!invocation.ended)
        invocation.abort(new CancelledError('cancelled', `The state that invoked ${self.id} was left.`));
      return { ...snapshot, status: 'stopped', input: undefined };
    },
    getPersistedSnapshot: (snapshot) => snapshot,
  };
  tasks.add(logic);
  return logic as PromiseActorLogic<Output, Input>;
}

function invoke(chart: ChartDriver | undefined, key: string, self: AnyActorRef): Invocation {
  if (!chart) {
    const fix = 'Run it with system.start(), and name each nested machine in setup({ actors }).';
    throw new UsageError('invalid_argument', `"${self.id}" was invoked by a chart that no system drives. ${fix}`);
  }
  const turn = chart.instance?.turn;
  if (chart.instance && !turn) throw new UsageError('invalid_argument', `"${self.id}" was invoked outside a turn.`);
  const invocation = new Invocation(chart.session, turn, key, turn?.invocation);
  driverOf.set(self, invocation);
  return invocation;
}
