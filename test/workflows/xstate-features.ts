import { interval, take } from 'rxjs';
import {
  assign,
  cancel,
  createMachine,
  emit,
  enqueueActions,
  fromCallback,
  fromObservable,
  fromPromise,
  fromTransition,
  raise,
  sendParent,
  sendTo,
  setup,
  spawnChild,
  stopChild,
} from 'xstate';

// Plain XState charts. Each comes to a state tagged `paused`, where a stored run is restarted, and goes on with GO.
// `paths: 'plays'` says that its paths play but come to another output, since they do not run a child that talks.

const log = (what) =>
  assign({ log: (given) => [...given.context.log, typeof what === 'function' ? what(given) : what] });
const done = { type: 'final' };
const paused = (go) => ({ tags: 'paused', on: { GO: go } });
const ADD = { type: 'ADD' };

const chartOf = (implementations, config) =>
  setup(implementations).createMachine({
    context: { log: [] },
    output: ({ context }) => context.log,
    initial: 'first',
    ...config,
  });

const count = fromTransition((total) => total + 1, 0);
const readCount = log(({ self }) => self.getSnapshot().children.count.getSnapshot().context);
const counter = createMachine({
  context: { total: 0 },
  initial: 'even',
  on: { ASK: { actions: sendParent(({ context }) => ({ type: 'TOTAL', total: context.total })) } },
  states: {
    even: { on: { ADD: { target: 'odd', actions: assign({ total: ({ context }) => context.total + 1 }) } } },
    odd: { on: { ADD: { target: 'even', actions: assign({ total: ({ context }) => context.total + 1 }) } } },
  },
});
const askingTotal = (child) => ({
  paused: paused({ target: 'asking', actions: [sendTo(child, ADD), sendTo(child, { type: 'ASK' })] }),
  asking: { on: { TOTAL: { target: 'done', actions: log(({ event }) => event.total) } } },
  done,
});

export const FEATURES = {
  '`fromTransition`, and reading its state': {
    output: [0, 1, 2],
    machine: chartOf(
      { actors: { count } },
      {
        invoke: { src: 'count', id: 'count' },
        states: {
          first: { after: { 1: { target: 'second', actions: [readCount, sendTo('count', ADD)] } } },
          second: { after: { 1: { target: 'paused', actions: [readCount, sendTo('count', ADD)] } } },
          paused: paused({ target: 'done', actions: readCount }),
          done,
        },
      },
    ),
  },
  '`onSnapshot` of a reducer and of a machine': {
    output: [0, 'even', 1, 'odd', 2, 'even'],
    paths: 'plays',
    machine: chartOf(
      { actors: { count, counter } },
      {
        invoke: [
          { src: 'count', id: 'count', onSnapshot: { actions: log(({ event }) => event.snapshot.context) } },
          {
            src: 'counter',
            id: 'counter',
            onSnapshot: { actions: log(({ event }) => (event.snapshot.matches('odd') ? 'odd' : 'even')) },
          },
        ],
        states: {
          first: { after: { 1: { target: 'paused', actions: [sendTo('count', ADD), sendTo('counter', ADD)] } } },
          paused: paused({ target: 'last', actions: [sendTo('count', ADD), sendTo('counter', ADD)] }),
          last: { after: { 1: 'done' } },
          done,
        },
      },
    ),
  },
  '`fromObservable`': {
    output: [null, 0, 1],
    paths: 'plays',
    check: 'has a gap',
    machine: chartOf(
      { actors: { ticks: fromObservable(() => interval(1).pipe(take(2))) } },
      {
        states: {
          first: {
            invoke: {
              src: 'ticks',
              onSnapshot: { actions: log(({ event }) => event.snapshot.context ?? null) },
              onDone: 'paused',
            },
          },
          paused: paused('done'),
          done,
        },
      },
    ),
  },
  '`systemId`': {
    output: [2],
    machine: chartOf(
      { actors: { count } },
      {
        invoke: { src: 'count', systemId: 'total' },
        states: {
          first: { after: { 1: { target: 'paused', actions: sendTo(({ system }) => system.get('total'), ADD) } } },
          paused: paused({ target: 'last', actions: sendTo(({ system }) => system.get('total'), ADD) }),
          last: {
            after: { 1: { target: 'done', actions: log(({ system }) => system.get('total').getSnapshot().context) } },
          },
          done,
        },
      },
    ),
  },
  'Actor refs in events and contexts': {
    output: ['pong'],
    paths: 'plays',
    machine: chartOf(
      {
        actors: {
          ponger: createMachine({
            context: {},
            on: {
              HELLO: {
                actions: [
                  assign({ asker: ({ event }) => event.from }),
                  sendParent(({ self }) => ({ type: 'HI', from: self })),
                ],
              },
              PING: { actions: sendTo(({ context }) => context.asker, { type: 'PONG' }) },
            },
          }),
        },
      },
      {
        invoke: { src: 'ponger', id: 'ponger' },
        states: {
          first: {
            after: {
              1: { target: 'greeting', actions: sendTo('ponger', ({ self }) => ({ type: 'HELLO', from: self })) },
            },
          },
          greeting: { on: { HI: { target: 'paused', actions: assign({ friend: ({ event }) => event.from }) } } },
          paused: paused({ target: 'pinging', actions: sendTo(({ context }) => context.friend, { type: 'PING' }) }),
          pinging: { on: { PONG: { target: 'done', actions: log('pong') } } },
          done,
        },
      },
    ),
  },
  'Delayed `raise`, and `cancel`': {
    output: ['back'],
    machine: chartOf(
      { delays: { soon: 40 } },
      {
        entry: [raise({ type: 'LATE' }, { delay: 30, id: 'late' }), raise({ type: 'BACK' }, { delay: 'soon' })],
        on: { LATE: { actions: log('late') }, BACK: { actions: log('back') } },
        states: {
          first: { after: { 1: { target: 'paused', actions: cancel('late') } } },
          paused: paused('last'),
          last: { always: { guard: ({ context }) => context.log.length > 0, target: 'done' } },
          done,
        },
      },
    ),
  },
  'History states': {
    output: ['b2', 'b2'],
    machine: chartOf(
      {},
      {
        states: {
          first: {
            initial: 'a',
            states: {
              a: { after: { 1: 'b.b2' } },
              b: {
                initial: 'b1',
                states: {
                  b1: {},
                  b2: {
                    entry: log('b2'),
                    after: {
                      1: [{ guard: ({ context }) => context.log.length > 1, target: '#done' }, { target: '#paused' }],
                    },
                  },
                },
              },
              back: { type: 'history', history: 'deep' },
            },
          },
          paused: { id: 'paused', ...paused('first.back') },
          done: { id: 'done', ...done },
        },
      },
    ),
  },
  '`emit`, and a `fromCallback` that hears it': {
    output: ['before', 'after'],
    paths: 'plays',
    check: 'has a gap',
    machine: chartOf(
      {
        actors: {
          ear: fromCallback(
            ({ input, sendBack }) => input.on('said', ({ word }) => sendBack({ type: 'HEARD', word })).unsubscribe,
          ),
        },
      },
      {
        invoke: { src: 'ear', input: ({ self }) => self },
        on: { HEARD: { actions: log(({ event }) => event.word) } },
        states: {
          first: { after: { 1: { target: 'paused', actions: emit({ type: 'said', word: 'before' }) } } },
          paused: paused({ target: 'last', actions: emit({ type: 'said', word: 'after' }) }),
          last: { after: { 1: 'done' } },
          done,
        },
      },
    ),
  },
  '`spawnChild` and `stopChild`': {
    output: [2],
    paths: 'plays',
    machine: chartOf(
      { actors: { counter } },
      {
        entry: spawnChild('counter', { id: 'child' }),
        states: {
          first: { after: { 1: { target: 'second', actions: [sendTo('child', ADD), sendTo('child', ADD)] } } },
          second: {
            after: {
              1: {
                target: 'third',
                actions: enqueueActions(({ enqueue }) => {
                  enqueue(stopChild('child'));
                  enqueue.spawnChild('counter', { id: 'child' });
                }),
              },
            },
          },
          third: { after: { 1: { target: 'paused', actions: sendTo('child', ADD) } } },
          ...askingTotal('child'),
        },
      },
    ),
  },
  '`spawn` of a machine with no name and no id': {
    output: [2],
    paths: 'plays',
    machine: chartOf(
      {},
      {
        context: ({ spawn }) => ({ log: [], child: spawn(counter) }),
        states: {
          first: { after: { 1: { target: 'paused', actions: sendTo(({ context }) => context.child, ADD) } } },
          ...askingTotal(({ context }) => context.child),
        },
      },
    ),
  },
  "A chart as Stately's editor exports it": {
    output: ['looked up', 'approved'],
    machine: setup({
      types: { context: {}, events: {} },
      actions: { track() {}, note: log(({ event }) => (event.type === 'GO' ? 'approved' : 'looked up')) },
      actors: { 'Look up order': fromPromise(async () => {}) },
      guards: { 'is in stock': () => true },
      schemas: { events: { GO: { type: 'object', properties: {} } } },
    }).createMachine({
      context: { log: [] },
      id: 'Order flow (v2)',
      description: 'Drawn by hand.',
      initial: 'Looking up',
      output: ({ context }) => context.log,
      states: {
        'Looking up': {
          entry: [{ type: 'track' }, { type: 'not written yet' }],
          invoke: {
            id: 'Order flow (v2).Looking up:invocation[0]',
            input: {},
            src: 'Look up order',
            onDone: { target: 'Packing/Billing', actions: { type: 'note' } },
          },
        },
        'Packing/Billing': {
          type: 'parallel',
          onDone: { target: 'Waiting for a person' },
          states: {
            Packing: {
              initial: 'New state 1',
              states: { 'New state 1': { always: { target: 'Packed', guard: { type: 'is in stock' } } }, Packed: done },
            },
            Billing: { initial: 'Open', states: { Open: { after: { '5': { target: 'Billed' } } }, Billed: done } },
          },
        },
        'Waiting for a person': {
          meta: { color: 'blue' },
          ...paused({ target: '#Order flow (v2).Sent', actions: { type: 'note' }, reenter: true }),
        },
        Sent: done,
      },
    }),
  },
};
