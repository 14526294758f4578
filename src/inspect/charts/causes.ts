import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { machinesIn, nodesOf } from '../../roles/machines.ts';
import { nameOf } from '../../runtime/xstate/describe.ts';
import { isMachine } from '../../runtime/xstate/internals.ts';
import { choicesOf } from './outline.ts';

const MAX_READS = 10_000;

/** A value that can be read, called and spread in any way, so that a pure function of a context runs without one. */
function anything(): unknown {
  let reads = 0;
  const value: unknown = new Proxy(() => {}, {
    apply: () => value,
    get(_, key) {
      if (++reads > MAX_READS) throw new Error('It loops.');
      if (key === Symbol.toPrimitive) return () => '';
      return key === Symbol.iterator ? () => [].values() : value;
    },
  });
  return value;
}

/** The `cause` in the params of a `reply`, if it is the same whatever the context holds. */
function namedCause(action: unknown): string | undefined {
  const { params } = Object(action);
  try {
    const cause = (typeof params === 'function' ? params(anything()) : params)?.cause;
    return typeof cause === 'string' && cause !== '' ? cause : undefined;
  } catch {
    return undefined;
  }
}

const actionsInvokedBy = ({ invoke, machine }: AnyStateNode): string[] =>
  invoke.flatMap(({ src }) => (typeof src !== 'string' || isMachine(machine.implementations.actors[src]) ? [] : [src]));

/** The causes that the replies of a role with this chart can have. One that only an action's code names is not seen. */
export function causesOf(machine: AnyStateMachine): string[] {
  const everyAction = machinesIn(machine).flatMap(({ root }) => nodesOf(root).flatMap(actionsInvokedBy));
  const causes = nodesOf(machine.root).flatMap((node) => {
    const own = actionsInvokedBy(node);
    // A reply that names no cause has that of the action which ran last.
    const unnamed = own.length > 0 ? own : everyAction.length > 0 ? everyAction : ['Reply'];
    const actions = [
      ...node.entry,
      ...node.exit,
      ...choicesOf(node).flatMap((all) => all.flatMap((one) => one.actions)),
    ];
    return actions.filter((action) => nameOf(action) === 'reply').flatMap((action) => namedCause(action) ?? unnamed);
  });
  return [...new Set(causes)];
}
