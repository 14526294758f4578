import type { AnyStateMachine, AnyStateNodeConfig } from 'xstate';

type Config = Record<string, unknown>;

/** Of an action, a guard or an actor, however the chart gives it. */
export function nameOf(given: unknown): string {
  if (typeof given === 'string') return given;
  const { type, name, guards } = given as { type?: string; name?: string; guards?: unknown[] };
  if (guards) return `${name}(${guards.map(nameOf).join(', ')})`;
  if (typeof type === 'string') return type.replace(/^xstate\./, '');
  // A function that is written in place gets the name of the property that holds it.
  return name && !['guard', 'actions', 'entry', 'exit'].includes(name) ? name : 'inline';
}

/** An id that XState made up says less than the actor's name in `setup`, if it has one. */
export const actorName = (id: string, src: unknown): string =>
  /^\d+\./.test(id) && typeof src === 'string' && !src.startsWith('xstate.') ? src : id;

const LONGEST_CONDITION = 60;

/** For a person to read. A guard that has no name goes by its code, if that is one short expression. */
export function guardText(guard: unknown): string {
  const name = nameOf(guard);
  if (name !== 'inline') return name;
  const code = /^[^=]*=>\s*([^{\s].*)$/s.exec(String(guard))?.[1]?.replace(/\s+/g, ' ');
  return code && code.length <= LONGEST_CONDITION ? code : name;
}

const each = <Item>(given: Item | readonly Item[] | undefined, convert: (item: Item) => unknown): unknown =>
  Array.isArray(given) ? given.map(convert) : given === undefined ? undefined : convert(given as Item);

const values = <Item>(given: Record<string, Item> | undefined, convert: (item: Item) => unknown): Config | undefined =>
  given && Object.fromEntries(Object.entries(given).map(([key, item]) => [key, convert(item) ?? {}]));

const transitions = (given: unknown): unknown =>
  each<Config | string>(given as Config, (transition) => {
    if (typeof transition === 'string') return { target: transition };
    const { target, guard, actions, reenter, description } = transition;
    return { target, guard: each(guard, nameOf), actions: each(actions, nameOf), reenter, description };
  });

function stateConfig(state: AnyStateNodeConfig): Config {
  const { id, description, type, history, target, tags, initial } = state;
  return {
    ...{ id, description, type, history, target, tags },
    initial: typeof initial === 'object' ? initial.target : initial,
    entry: each(state.entry, nameOf),
    exit: each(state.exit, nameOf),
    invoke: each<Config>(state.invoke as Config | undefined, (invoke) => ({
      id: invoke.id,
      src: typeof invoke.src === 'string' ? invoke.src : 'inline',
      onDone: transitions(invoke.onDone),
      onError: transitions(invoke.onError),
      onSnapshot: transitions(invoke.onSnapshot),
    })),
    on: values(state.on, transitions),
    after: values(state.after as Config | undefined, transitions),
    always: transitions(state.always),
    onDone: transitions(state.onDone),
    states: values(state.states, stateConfig),
  };
}

/** A chart's shape and names, as JSON that `createMachine` takes. It has no context, input, params, meta or code. */
export const chartConfig = (machine: AnyStateMachine): Config =>
  JSON.parse(JSON.stringify({ ...stateConfig(machine.config as AnyStateNodeConfig), id: machine.id }));
