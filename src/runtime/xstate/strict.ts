import { type AnyStateMachine, StateMachine } from 'xstate';
import { UsageError } from '../api/errors.ts';

/** Far more than a chart that counts with `always` takes, and over in about a second. */
const MAX_EVENTLESS = 100_000;

const missing = new WeakSet<object>();

/** Outside a step, code that only reads a machine, say to draw it, may look up any name. */
let stepsUnderWay = 0;

const asStep =
  <Given extends unknown[], Value>(step: (...given: Given) => Value) =>
  (...given: Given): Value => {
    stepsUnderWay++;
    try {
      return step(...given);
    } finally {
      stepsUnderWay--;
    }
  };

/** Whether the chart itself is wrong, so that no `onError` above may take this for a failure of its work. */
export const isFaultOfChart = (error: unknown): boolean =>
  missing.has(error as object) || (error instanceof Error && error.message.startsWith('Infinite loop detected'));

/** XState would fire an `after` with an unknown delay at once, and go on without an unknown actor. */
function refusing<Given extends object>(given: Given, kind: string, machineId: string): Given {
  const get = (plain: object, name: string | symbol): unknown => {
    if (stepsUnderWay === 0 || typeof name === 'symbol' || name in plain) return Reflect.get(plain, name);
    const problem = `The chart "${machineId}" uses the ${kind} "${name}", which nobody has provided.`;
    const error = new UsageError('invalid_argument', `${problem} Add it to setup({ ${kind}s }).`);
    missing.add(error);
    throw error;
  };
  const provided = Object.entries(given).filter(([, part]) => part !== undefined);
  return Object.setPrototypeOf(Object.fromEntries(provided), new Proxy({}, { get }));
}

/** A copy with these actors, which throws when it comes to a name that nobody has provided, or to an endless cycle. */
export function strict(
  machine: AnyStateMachine,
  actors: AnyStateMachine['implementations']['actors'],
  maxIterations = MAX_EVENTLESS,
): AnyStateMachine {
  const { id, config, implementations } = machine;
  const copy = new StateMachine(config, {
    actions: implementations.actions,
    actors: refusing(actors, 'actor', id),
    guards: refusing(implementations.guards, 'guard', id),
    delays: refusing(implementations.delays, 'delay', id),
  });
  const own = config.options?.maxIterations ?? machine.options?.maxIterations;
  const hasOwn = config.options?.maxIterations !== undefined || Number.isFinite(own);
  return Object.assign(copy, {
    options: { ...machine.options, maxIterations: hasOwn ? own : maxIterations },
    transition: asStep(copy.transition.bind(copy)),
    getInitialSnapshot: asStep(copy.getInitialSnapshot.bind(copy)),
  });
}
