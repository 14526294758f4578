import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { nodesOf } from '../../roles/machines.ts';
import { actorName, guardText } from '../../runtime/xstate/describe.ts';
import { numbering } from '../text.ts';

const placeOf = (node: AnyStateNode): string => node.path.join('.') || 'any state';

function triggerOf({ eventType, source }: AnyTransitionDefinition): string {
  if (eventType === '') return 'always';
  const actor = (id: string): string => actorName(id, source.invoke.find((invoke) => invoke.id === id)?.src);
  return eventType
    .replace(
      /^xstate\.(done|error)\.actor\.(.*)/,
      (_: string, end: string, id: string) => `${actor(id)} ${end === 'done' ? 'is done' : 'fails'}`,
    )
    .replace(/^xstate\.after\.([^.]*)\..*/, 'after $1')
    .replace(/^xstate\.done\.state\..*/, 'it is done');
}

/** Names each transition. The same config gives the same names, whatever is provided to it. */
export function transitionNames(machine: AnyStateMachine): Map<AnyTransitionDefinition, string> {
  const names = new Map<AnyTransitionDefinition, string>();
  const distinct = numbering();
  for (const node of nodesOf(machine.root)) {
    for (const choices of [...node.transitions.values(), node.always ?? []]) {
      for (const transition of choices) {
        const { guard, target } = transition;
        const condition = guard ? `, if ${guardText(guard)}` : choices.length > 1 ? ', otherwise' : '';
        const way = target ? `${placeOf(node)} → ${target.map(placeOf).join(' + ')}` : placeOf(node);
        names.set(transition, distinct(`${way} (${triggerOf(transition)}${condition})`));
      }
    }
  }
  return names;
}
