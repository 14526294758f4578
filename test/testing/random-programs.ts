import fc from 'fast-check';
import { agent, ask, step, team, tool } from 'rolechart';
import { assign, fromPromise } from 'xstate';
import { actor } from '../support.ts';
import { chart } from './planted.ts';

// Small charts and teams over one shared cell. `pause` takes a random time in a real run, and none under check().

const touch = fc.constantFrom('read', 'write');

const stateSpec = fc.record({
  does: fc.constantFrom('step', 'step', 'promise', 'ask', 'nothing'),
  touch,
  after: fc.constantFrom(undefined, 10, 25, 40),
  hearsPoke: fc.constantFrom(false, false, true),
});

const chartSpec = fc.record({
  regions: fc.oneof(
    fc.tuple(fc.array(stateSpec, { minLength: 2, maxLength: 3 })),
    fc.tuple(fc.array(stateSpec, { minLength: 1, maxLength: 2 }), fc.array(stateSpec, { minLength: 1, maxLength: 1 })),
  ),
  deadline: fc.constantFrom(undefined, 30, 60),
});

const roleSpec = fc.oneof(
  fc.array(fc.constantFrom('call', 'read', 'write', 'wait'), { minLength: 1, maxLength: 2 }),
  fc.constantFrom(['race'], ['tool']),
);

const teamSpec = fc.record({ roles: fc.tuple(roleSpec, roleSpec), interrupts: fc.boolean() });

export const programs = { chart: chartSpec, team: teamSpec };

export const REPLIES = ['1', '2'];

/** An agent calls its tool once, and then says what that gave. */
export const toolUse = ({ messages }) =>
  messages.at(-1).role === 'tool' ? messages.at(-1).content.slice(0, 12) : { toolCalls: [{ name: 'write' }] };

export function build(spec, world, pause) {
  const io = (how, name) => async () => {
    await pause();
    if (how === 'write') world.cell += name;
    const seen = world.cell;
    await pause();
    return seen;
  };
  return spec.roles ? buildTeam(spec, io) : buildChart(spec, io);
}

function buildChart({ regions, deadline }, io) {
  const actors = { ask: ask(actor('A', ({ model }) => model.text('Speak.'))) };
  const log = (word) => assign({ log: ({ context, event }) => [...context.log, word(event)] });
  const region = (specs, side) => {
    const states = specs.map(({ does, touch: how, after = does === 'nothing' ? 15 : undefined, hearsPoke }, place) => {
      const name = `${'ab'[side]}${place}`;
      const on = (word) => ({ target: `s${place + 1}`, actions: log((event) => `${name} ${word(event)}`) });
      if (does === 'step') actors[name] = step(io(how, name));
      if (does === 'promise') actors[name] = fromPromise(io(how, name));
      const invoke = {
        src: does === 'ask' ? 'ask' : name,
        input: 'Go.',
        onDone: on(({ output }) => output.content ?? output),
      };
      return {
        ...(does !== 'nothing' && { invoke }),
        ...(after && { after: { [after]: on(() => 'late') } }),
        ...(hearsPoke && { on: { POKE: on(() => 'poked') } }),
      };
    });
    return {
      initial: 's0',
      states: Object.fromEntries([...states, { type: 'final' }].map((one, at) => [`s${at}`, one])),
    };
  };
  const working = {
    type: 'parallel',
    states: Object.fromEntries(regions.map((specs, side) => [`r${side}`, region(specs, side)])),
    onDone: 'done',
    ...(deadline && { after: { [deadline]: { target: 'done', actions: log(() => 'deadline') } } }),
  };
  const config = { context: { log: [] }, initial: 'working', states: { working, done: { type: 'final' } } };
  return chart('random', { ...config, output: ({ context }) => context.log.join() }, { actors });
}

function buildTeam({ roles }, io) {
  const on = ['Request'];
  const members = roles.map((moves, place) => {
    const name = 'AB'[place];
    if (moves[0] === 'tool')
      return agent({ name, on, tools: [tool({ name: 'write', timeoutMs: 20, run: io('write', name) })] });
    const MOVES = {
      call: ({ model }) => model.text('Speak.'),
      read: (scope) => scope.step('read', io('read', name)),
      write: (scope) => scope.step('write', io('write', name)),
      wait: (scope) => scope.wait('which'),
      race: (scope) => Promise.race([MOVES.call(scope), MOVES.write(scope)]),
    };
    const run = async (scope) => {
      let text = '';
      for (const move of moves) text += `${await MOVES[move](scope)};`;
      return text;
    };
    return actor(name, run, { on });
  });
  return team({ name: 'random', roles: members });
}
