import { type AnyActorLogic, type AnyStateMachine, assign, setup } from 'xstate';
import { type RoleEvent, turnActions } from '../protocol.ts';

export interface Route {
  readonly action: string;
  readonly on: readonly string[];
  readonly description: string | undefined;
  readonly logic: AnyActorLogic;
}

/** The chart of a role that lists its actions: idle → thinking → acting.<Name>, with an edge for each `on`. */
export function listedChart(
  name: string,
  routes: readonly Route[],
  fallback: string | undefined,
  unhandled: (cause: string) => Error,
): AnyStateMachine {
  const idle = '#idle';
  const edges = routes
    .filter(({ on }) => on.length > 0)
    .map(({ action, on }) => ({
      guard: { type: 'isCausedBy' as const, params: on },
      description: on.join(', '),
      target: `acting.${action}`,
    }));
  const otherwise = fallback
    ? { description: 'any other cause', target: `acting.${fallback}` }
    : {
        description: 'no action matches',
        target: 'idle',
        actions: {
          type: 'fail' as const,
          params: ({ context }: { context: { cause: string } }) => unhandled(context.cause),
        },
      };
  const states = routes.map(({ action, description }) => [
    action,
    {
      description: description ?? `Runs ${action}.`,
      invoke: {
        id: action,
        src: action,
        onDone: { target: idle, actions: 'reply' },
        onError: { target: idle, actions: 'fail' },
      },
    },
  ]);

  return setup({
    types: { context: {} as { cause: string }, events: {} as RoleEvent },
    actors: Object.fromEntries(routes.map(({ action, logic }) => [action, logic])),
    actions: turnActions,
    guards: { isCausedBy: ({ context }, causes: readonly string[]) => causes.includes(context.cause) },
  }).createMachine({
    // A dot would split the id into a path.
    id: `role:${name.replaceAll('.', '_')}`,
    context: { cause: '' },
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: {
        id: 'idle',
        description: 'Waits for a turn.',
        tags: 'idle',
        on: { TURN: { target: 'thinking', actions: assign({ cause: ({ event }) => event.message.cause }) } },
      },
      thinking: {
        description: "Picks the first action that is on the message's cause.",
        always: [...edges, otherwise],
      },
      acting: { description: 'Runs one action.', initial: routes[0]?.action, states: Object.fromEntries(states) },
    },
  });
}
