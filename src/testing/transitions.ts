import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { nodesOf } from '../roles/machines.ts';
import { actorName, guardText } from '../runtime/xstate/describe.ts';
import { parseEventType } from '../runtime/xstate/events.ts';
import { numbering } from './text.ts';

const placeOf = (node: AnyStateNode): string => node.path.join('.') || 'any state';

function triggerOf({ eventType, source }: AnyTransitionDefinition): string {
  if (eventType === '') return 'always';
  const { kind, id } = parseEventType(eventType);
  if (kind === 'after') return `after ${id.split('.')[0]}`;
  if (kind === 'final') return 'it is done';
  if (kind !== 'done' && kind !== 'error') return eventType;
  const actor = actorName(id, source.invoke.find((invoke) => invoke.id === id)?.src);
  return `${actor} ${kind === 'done' ? 'is done' : 'fails'}`;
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
