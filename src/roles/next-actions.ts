import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { eventType } from '../runtime/xstate/events.ts';
import { isMachine } from '../runtime/xstate/internals.ts';
import { machinesIn, nodesOf } from './machines.ts';

const sourcesIn = (node: AnyStateNode): string[] => node.invoke.map(({ src }) => src as string);

/** A machine that is named in `setup` and that no state invokes is there to be spawned. */
function spawnedBy({ root, implementations }: AnyStateMachine): AnyStateMachine[] {
  const invoked = new Set(nodesOf(root).flatMap(sourcesIn));
  return Object.entries(implementations.actors).flatMap(([name, logic]) =>
    isMachine(logic) && !invoked.has(name) ? [logic] : [],
  );
}

/** The actions that a role's chart can reach from the success of `action` with no other between, whatever its guards say. */
export function nextActions(machine: AnyStateMachine, action: string, actions: ReadonlySet<string>): string[] {
  const machines = machinesIn(machine);
  const nodes = machines.flatMap(({ root }) => nodesOf(root));
  const found = new Set<string>();
  const entered = new Set<AnyStateNode>();

  const follow = (transitions: readonly AnyTransitionDefinition[] | undefined): void => {
    for (const target of transitions?.flatMap((transition) => transition.target ?? []) ?? []) enter(target);
  };
  const afterDone = (node: AnyStateNode, isSource: (src: string) => boolean): void => {
    for (const { id, src } of node.invoke)
      if (isSource(src as string)) follow(node.transitions.get(eventType('done', id)));
  };
  const finish = ({ parent, machine: ended }: AnyStateNode): void => {
    if (parent?.parent) follow(parent.transitions.get(eventType('final', parent.id)));
    else {
      for (const node of nodes) afterDone(node, (src) => node.machine.implementations.actors[src] === ended);
      for (const spawner of machines) if (spawnedBy(spawner).includes(ended)) enter(spawner.root);
    }
  };
  const enter = (node: AnyStateNode): void => {
    if (entered.has(node) || node.tags.includes('idle')) return;
    entered.add(node);
    if (!node.parent) for (const spawned of spawnedBy(node.machine)) enter(spawned.root);
    follow(node.always);
    if (node.type === 'compound') for (const initial of node.initial.target) enter(initial);
    if (node.type === 'parallel') for (const region of Object.values(node.states)) enter(region);
    if (node.type === 'final') finish(node);
    for (const src of sourcesIn(node)) {
      const logic = node.machine.implementations.actors[src];
      if (actions.has(src)) found.add(src);
      else if (isMachine(logic)) enter(logic.root);
      else afterDone(node, (other) => other === src);
    }
  };

  for (const node of nodes) afterDone(node, (src) => src === action);
  return [...found];
}
