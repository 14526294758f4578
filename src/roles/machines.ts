import type { AnyActorLogic, AnyStateMachine, AnyStateNode } from 'xstate';
import { UsageError } from '../runtime/api/errors.ts';
import { inlineLogicOf, isMachine } from '../runtime/xstate/internals.ts';

export const nodesOf = (node: AnyStateNode): AnyStateNode[] => [node, ...Object.values(node.states).flatMap(nodesOf)];

/** The machine, and every machine that is named in its `setup` or in theirs. */
export function machinesIn(machine: AnyStateMachine): AnyStateMachine[] {
  return [machine, ...Object.values(machine.implementations.actors).filter(isMachine).flatMap(machinesIn)];
}

/** All that these machines can invoke, named or inline. An inline machine is refused, since it could not be journaled. */
export function logicsIn(machine: AnyStateMachine, owner: string): unknown[] {
  return machinesIn(machine).flatMap(({ root, implementations }) => {
    const inline = nodesOf(root).flatMap((node) => inlineLogicOf(node).map((logic) => ({ node, logic })));
    const unnamed = inline.find(({ logic }) => isMachine(logic));
    if (unnamed) {
      const fix = 'Name it in setup({ actors }), and invoke it by that name.';
      throw new UsageError(
        'invalid_argument',
        `The chart of ${owner} invokes an inline machine in "${unnamed.node.id}". ${fix}`,
      );
    }
    return [...Object.values(implementations.actors), ...inline.map(({ logic }) => logic)];
  });
}

/** Provides each of `actors` wherever its name is declared, in nested machines too. */
export function provideDeep(machine: AnyStateMachine, actors: ReadonlyMap<string, AnyActorLogic>): AnyStateMachine {
  const provided = Object.entries(machine.implementations.actors).map(([name, logic]) => [
    name,
    isMachine(logic) ? provideDeep(logic, actors) : (actors.get(name) ?? logic),
  ]);
  return machine.provide({ actors: Object.fromEntries(provided) });
}
