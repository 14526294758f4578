import { ask, role, step, team, workflow } from 'rolechart';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { actor } from '../support.ts';

// Each makes a workflow with its options: with a fault planted in it, or sound.

export const talker = (name, options) => actor(name, ({ model }) => model.text('Speak.'), options);

export const chart = (name, config, implementations = {}, rest = {}) =>
  workflow({ name, machine: setup(implementations).createMachine(config), ...rest });

const judge = ask(talker('Critic'), { output: z.object({ ok: z.boolean() }) });
const write = ask(talker('Writer'));
export const REVIEW_REPLIES = { Writer: ['a draft'], Critic: [{ ok: true }, { ok: false }] };

/** `otherwise` is where a draft that was not approved goes. */
export const review = (otherwise) =>
  chart(
    'review',
    {
      context: { rounds: 0 },
      initial: 'writing',
      states: {
        writing: {
          entry: assign({ rounds: ({ context }) => context.rounds + 1 }),
          invoke: { src: 'write', input: 'Write.', onDone: 'judging' },
        },
        judging: {
          invoke: { src: 'judge', input: 'Judge.', onDone: [{ guard: 'isGood', target: 'done' }, ...otherwise] },
        },
        done: { type: 'final' },
        rejected: { type: 'final', tags: 'failure' },
      },
    },
    {
      actors: { write, judge },
      guards: { isGood: ({ event }) => event.output.data.ok, hasRoundsLeft: ({ context }) => context.rounds < 3 },
    },
  );

export const BOUNDED = [{ guard: 'hasRoundsLeft', target: 'writing' }, { target: 'rejected' }];

const crew = (...roles) => team({ name: 'crew', roles });
const doing = (name, action, on, run) => role({ name, actions: { [action]: { on, run } } });
const says = ({ model }) => model.text('Speak.');
const onRequest = { on: ['Request'] };

export const PLANTED = {
  'a verdict with no transition': {
    kind: 'stuck',
    message: /waits for ever in judging/,
    make: (sound) => [review(sound ? BOUNDED : []), { replies: REVIEW_REPLIES }],
  },
  'two roles that ask each other': {
    kind: 'stuck',
    message: /would wait for each other/,
    make(sound) {
      const a = actor('A', async (scope) => (await says(scope)) && scope.ask(b, 'And you?'), onRequest);
      const b = actor('B', (scope) => (sound ? says(scope) : scope.ask(a, 'And you?')));
      return [crew(a), {}];
    },
  },
  'an event that is lost if it comes early': {
    kind: 'stuck',
    message: /waits for ever in left.waiting/,
    make: (sound) => [
      chart(
        'handshake',
        {
          type: 'parallel',
          states: {
            left: {
              initial: 'working',
              states: {
                working: { invoke: { id: 'left', src: 'write', input: 'Go.', onDone: 'waiting' } },
                waiting: {
                  on: { 'xstate.done.actor.right': 'done' },
                  always: { guard: ({ context }) => sound && context.heard, target: 'done' },
                },
                done: { type: 'final' },
              },
            },
            right: {
              initial: 'working',
              states: {
                working: {
                  invoke: { id: 'right', src: 'fetch', onDone: { target: 'done', actions: assign({ heard: true }) } },
                },
                done: { type: 'final' },
              },
            },
          },
        },
        { actors: { write, fetch: step(() => 1) } },
      ),
      {},
    ],
  },
  'a review with no limit on its rounds': {
    kind: 'loop',
    message: /Critic, Writer can go round and round, and only the budget of 200 turns/,
    make: (sound) => [review(sound ? BOUNDED : [{ target: 'writing' }]), { replies: REVIEW_REPLIES }],
  },
  'two roles that wake each other with no effect': {
    kind: 'loop',
    message: /Ping, Pong can go round/,
    make: (sound) => [
      crew(
        doing('Ping', 'Ping', ['Request', 'Pong'], ({ memory }) => (sound && memory.length > 6 ? undefined : 'ping')),
        doing('Pong', 'Pong', ['Ping'], () => 'pong'),
      ),
      {},
    ],
  },
  'an action that tries a failing model for ever': {
    kind: 'loop',
    message: /nothing ends that/,
    make(sound) {
      const retry = (scope, left) =>
        says(scope).catch((error) => (left > 0 ? retry(scope, left - 1) : Promise.reject(error)));
      const stubborn = actor('Stubborn', (scope) => retry(scope, sound ? 5 : Number.POSITIVE_INFINITY), onRequest);
      return [crew(stubborn), { faults: ['error'], maxMoves: 50 }];
    },
  },
  'a cycle of eventless transitions': {
    kind: 'loop',
    message: /Infinite loop|steps with no effect/,
    make: (sound) => [
      chart('spin', {
        initial: 'a',
        states: { a: { always: 'b' }, b: { always: sound ? 'c' : 'a' }, c: { type: 'final' } },
      }),
      {},
    ],
  },
  'a role whose own chart spins': {
    kind: 'loop',
    message: /Spinner crashed: its chart took/,
    make(sound) {
      const states = {
        idle: { tags: 'idle', on: { TURN: 'a' } },
        a: { always: 'b' },
        b: { always: sound ? 'idle' : 'a' },
      };
      const machine = setup({}).createMachine({ initial: 'idle', on: { ABORT: '.idle' }, states });
      return [crew(role({ name: 'Spinner', machine, ...onRequest })), {}];
    },
  },
  'a reply that the action cannot parse': {
    kind: 'crash',
    message: /Reader crashed: .*JSON/,
    make(sound) {
      const parse = (text) => (sound && !text.startsWith('{') ? 'none' : JSON.parse(text).name);
      const reader = actor('Reader', async (scope) => parse(await says(scope)), onRequest);
      return [crew(reader), { replies: { Reader: [{ name: 'Ada' }, 'Sorry, no.'] } }];
    },
  },
  'a handler of errors that throws': {
    kind: 'crash',
    message: /Careful crashed/,
    make(sound) {
      const explain = (error) => (sound ? error.code : error.response.status);
      return [crew(actor('Careful', (scope) => says(scope).catch(explain), onRequest)), { faults: ['error'] }];
    },
  },
  'a role that counts on a whole reply': {
    kind: 'crash',
    message: /Editor crashed/,
    make: (sound) => [
      crew(
        doing('Writer', 'Draft', ['Request'], async (scope) => ({ content: await says(scope), data: { title: 'T' } })),
        doing('Editor', 'Edit', ['Draft'], ({ message }) =>
          sound && message.interrupted ? undefined : message.data.title,
        ),
      ),
      { faults: ['interrupt'] },
    ],
  },
  'a misspelt cause': {
    kind: 'unwoken',
    message: /Nothing ever wakes Critic.Judge. It is on Drafts, and the only causes are Draft, Request/,
    make: (sound) => [
      crew(doing('Writer', 'Draft', ['Request'], says), doing('Critic', 'Judge', [sound ? 'Draft' : 'Drafts'], says)),
      {},
    ],
  },
  'an action that an earlier one shadows': {
    kind: 'unwoken',
    message: /Nothing ever wakes Clerk.Sign/,
    make(sound) {
      const actions = {
        File: { on: ['Request', ...(sound ? [] : ['Draft'])], run: says },
        Sign: { on: ['Draft'], run: says },
      };
      return [crew(doing('Writer', 'Draft', ['Request'], says), role({ name: 'Clerk', actions })), {}];
    },
  },
  'a deposit that is lost when two overlap': {
    kind: 'invariant',
    message: /"no deposit is lost" is broken/,
    make(sound) {
      let balance = 0;
      const save = (value) => {
        balance = value + 1;
      };
      const deposit = async ({ step: run }) => {
        const seen = await run('read', () => balance);
        await run('write', () => save(sound ? balance : seen));
      };
      const invariants = { 'no deposit is lost': ({ status }) => status !== 'done' || balance === 2 };
      const roles = ['A', 'B'].map((name) => actor(name, deposit, onRequest));
      return [crew(...roles), { invariants, beforeEach: () => save(-1) }];
    },
  },
  'a variable that is read before it is set': {
    kind: 'crash',
    message: /Reader crashed/,
    make(sound) {
      const shared = {};
      const between = (act) => async (scope) => {
        await says(scope);
        act();
        return says(scope);
      };
      const setter = actor(
        'Setter',
        between(() => Object.assign(shared, { plan: { steps: 1 } })),
        onRequest,
      );
      const reader = actor(
        'Reader',
        between(() => (sound ? shared.plan?.steps : shared.plan.steps)),
        onRequest,
      );
      return [crew(setter, reader), { beforeEach: () => delete shared.plan }];
    },
  },
  'a race that shows in one order of 24': {
    kind: 'invariant',
    message: /"all are counted" is broken/,
    make(sound) {
      const names = ['A', 'B', 'C', 'D'];
      const tally = doing('Tally', 'Count', ['Act'], ({ memory }) => {
        const order = memory.flatMap(({ from, cause }) => (cause === 'Act' ? from : [])).join('');
        return order.length === 4 ? String(!sound && order === 'CADB' ? 3 : 4) : undefined;
      });
      const invariants = { 'all are counted': ({ output }) => !output || output.last.content === '4' };
      return [crew(...names.map((name) => talker(name, onRequest)), tally), { invariants }];
    },
  },
};
