import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { isMachine } from '../runtime/xstate.ts';
import { machinesIn, nodesOf } from './machines.ts';

/** The actions that a role's chart can reach from the success of `action` with no other between, whatever its guards say. */
export function nextActions(machine: AnyStateMachine, action: string, actions: ReadonlySet<string>): string[] {
  const nodes = machinesIn(machine).flatMap(({ root }) => nodesOf(root));
  const found = new Set<string>();
  const entered = new Set<AnyStateNode>();

  const follow = (transitions: readonly AnyTransitionDefinition[] | undefined): void => {
    for (const target of transitions?.flatMap((transition) => transition.target ?? []) ?? []) enter(target);
  };
  const afterDone = (isSource: (node: AnyStateNode, src: string) => boolean): void => {
    for (const node of nodes) {
      for (const { id, src } of node.invoke) {
        if (isSource(node, src as string)) follow(node.transitions.get(`xstate.done.actor.${id}`));
      }
    }
  };
  const enter = (node: AnyStateNode): void => {
    if (entered.has(node) || node.tags.includes('idle')) return;
    entered.add(node);
    follow(node.always);
    if (node.type === 'compound') for (const initial of node.initial.target) enter(initial);
    if (node.type === 'parallel') for (const region of Object.values(node.states)) enter(region);
    if (node.type === 'final' && node.parent?.parent)
      follow(node.parent.transitions.get(`xstate.done.state.${node.parent.id}`));
    else if (node.type === 'final')
      afterDone((outer, src) => outer.machine.implementations.actors[src] === node.machine);
    for (const { id, src } of node.invoke) {
      const logic = node.machine.implementations.actors[src as string];
      if (actions.has(src as string)) found.add(src as string);
      else if (isMachine(logic)) enter(logic.root);
      else follow(node.transitions.get(`xstate.done.actor.${id}`));
    }
  };

  afterDone((_, src) => src === action);
  return [...found];
}
