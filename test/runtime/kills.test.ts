import { ask, createSystem, role, step, stub, team, turnActions, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test } from 'vitest';
import { assign, sendParent, setup } from 'xstate';
import { actor, contents } from '../support.ts';
import { recordingStore } from './recording-store.ts';

/** Runs it unbroken, and then on from what the store held after each commit, as if the process had been killed there. */
async function killAtEveryCommit(make, input) {
  const play = async (store) => {
    const effects = [];
    const note = (name) => effects.push(name) && name;
    const model = scripted(({ messages }) => note(messages.at(-1).content).toUpperCase());
    await using system = createSystem({ store, model, supervision: { backoff: { initialMs: 0 } } });
    const run = system.start(make(note), input, { id: 'run' });
    return { output: await run.result, effects };
  };
  const recording = recordingStore();
  const unbroken = await play(recording);
  expect(recording.commits.length).toBeGreaterThan(2);
  const outputs = [];
  for (let count = 1; count <= recording.commits.length; count++) {
    const store = await recording.after(count);
    const results = (await store.read('run', 0)).flatMap((entry) => entry.private?.result ?? []);
    const resumed = await play(store);
    outputs.push(resumed.output);
    expect(resumed.effects.length, `after commit ${count}`).toBe(unbroken.effects.length - results.length);
  }
  return { unbroken: unbroken.output, outputs };
}

describe('a run that is killed after any commit ends as an unbroken one, and repeats no finished effect', () => {
  test('a team', async () => {
    const newsroom = (note) =>
      team({
        name: 'newsroom',
        roles: [
          role({
            name: 'Writer',
            actions: {
              Draft: {
                on: ['Request', 'Critique'],
                async run({ model, step, memory }) {
                  const facts = await step('facts', () => note(`facts ${memory.length}`), { idempotent: true });
                  return (await Promise.all([model.text(`head ${facts}`), model.text(`body ${facts}`)])).join();
                },
              },
            },
          }),
          role({
            name: 'Critic',
            actions: {
              Critique: {
                on: ['Draft'],
                run: async ({ model, memory }) => ({
                  content: await model.text(`view ${memory.length}`),
                  finish: memory.length > 3,
                }),
              },
            },
          }),
        ],
      });
    const { unbroken, outputs } = await killAtEveryCommit(newsroom, 'go');
    expect(contents(unbroken.messages)).toEqual([
      'go',
      'HEAD FACTS 1,BODY FACTS 1',
      'VIEW 2',
      'HEAD FACTS 3,BODY FACTS 3',
      'VIEW 4',
    ]);
    for (const { reason, messages } of outputs)
      expect([reason, contents(messages)]).toEqual(['finished', contents(unbroken.messages)]);
  });

  test('a chart with parallel asks, a nested machine, a timer, a step, and an onDone with no target', async () => {
    const flow = (note) => {
      const talker = (name) => actor(name, ({ model, message }) => model.text(`${name} ${message.content}`));
      const keep = (key) => assign({ [key]: ({ event }) => event.output.content ?? event.output });
      const nested = setup({ actors: { say: ask(talker('inner')) } }).createMachine({
        context: {},
        initial: 'first',
        states: {
          first: {
            invoke: { src: 'say', input: 'one', onDone: { target: 'pause', actions: sendParent({ type: 'TICK' }) } },
          },
          pause: { after: { 2: 'second' } },
          second: { invoke: { src: 'say', input: 'two', onDone: { target: 'end', actions: keep('last') } } },
          end: { type: 'final' },
        },
        output: ({ context }) => context.last,
      });
      const region = (src, key) => ({
        initial: 'busy',
        states: {
          busy: { invoke: { src, input: key, onDone: { target: 'end', actions: keep(key) } } },
          end: { type: 'final' },
        },
      });
      const actors = { nested, left: ask(talker('left')), save: step(() => note('saved'), { idempotent: true }) };
      const machine = setup({ actors }).createMachine({
        context: { ticks: 0, saves: 0 },
        initial: 'both',
        invoke: { src: 'save', onDone: { actions: assign({ saves: ({ context }) => context.saves + 1 }) } },
        on: { TICK: { actions: assign({ ticks: ({ context }) => context.ticks + 1 }) } },
        states: {
          both: {
            type: 'parallel',
            states: { a: region('left', 'a'), b: region('left', 'b'), c: region('nested', 'c') },
            onDone: 'end',
          },
          end: { type: 'final' },
        },
        output: ({ context }) => context,
      });
      return workflow({ name: 'flow', machine });
    };
    const { unbroken, outputs } = await killAtEveryCommit(flow, undefined);
    expect(unbroken).toEqual({ a: 'LEFT A', b: 'LEFT B', c: 'INNER TWO', ticks: 1, saves: 1 });
    for (const output of outputs) expect(output).toEqual(unbroken);
  });

  test('a role with its own chart that crashes, in turn hooks, and a coordinator with children', async () => {
    const counter = role({
      name: 'Counter',
      hooks: { turn: async (message, next) => `<${(await next(`${message.content}!`)).content}>` },
      machine: setup({ actors: { Think: stub() }, actions: turnActions }).createMachine({
        context: { turns: 0 },
        initial: 'idle',
        on: { ABORT: '.idle' },
        states: {
          idle: {
            tags: 'idle',
            on: { TURN: { target: 'busy', actions: assign({ turns: ({ context }) => context.turns + 1 }) } },
          },
          busy: {
            invoke: {
              src: 'Think',
              input: ({ context }) => context.turns,
              onDone: { target: 'again', actions: 'reply' },
            },
          },
          again: { invoke: { src: 'Think', input: 0, onDone: 'idle' } },
        },
      }),
      actions: {
        Think: ({ model, message, input }) =>
          message.content === 'crash!' ? Promise.reject(new Error('oops')) : model.text(`${message.content} ${input}`),
      },
    });
    const worker = actor('Worker', ({ model, message }) => model.text(message.content));
    const boss = actor(
      'Boss',
      async ({ ask, spawn }) => {
        const said = await Promise.all(['x', 'y'].map((topic) => spawn(worker).ask(topic)));
        for (const text of ['a', 'crash', 'b'])
          said.push(await ask(counter, text).catch(({ code }) => ({ content: code })));
        return contents(said).join();
      },
      { on: ['Request'] },
    );
    const { unbroken, outputs } = await killAtEveryCommit(() => team({ name: 'office', roles: [boss] }), 'go');
    expect(unbroken.last.content).toBe('X,Y,<A! 1>,crash,<B! 2>');
    for (const output of outputs) expect(output.last.content).toBe(unbroken.last.content);
  });
});
