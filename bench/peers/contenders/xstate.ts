// The floor: a machine with an invoked promise for the model and one for the tool, and no memory, queue or events.
import { assign, createActor, fromPromise, setup, waitFor } from 'xstate';
import { ANSWER, ARGUMENTS, type Contender } from '../contender.ts';

export const contender: Contender = ({ think, tool }) => {
  const machine = setup({
    types: { context: {} as { result?: string; reply?: string } },
    actors: {
      model: fromPromise<string | undefined, string | undefined>(async ({ input: result }) => {
        if (think) await think();
        return tool && result === undefined ? undefined : ANSWER;
      }),
      tool: fromPromise(async () => tool?.(ARGUMENTS)),
    },
  }).createMachine({
    context: {},
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: { on: { ASK: { target: 'thinking', actions: assign({ result: undefined }) } } },
      thinking: {
        invoke: {
          src: 'model',
          input: ({ context }) => context.result,
          onDone: [
            { guard: ({ event }) => event.output === undefined, target: 'acting' },
            { target: 'idle', actions: assign({ reply: ({ event }) => event.output }) },
          ],
        },
      },
      acting: {
        invoke: {
          src: 'tool',
          onDone: { target: 'thinking', actions: assign({ result: ({ event }) => event.output }) },
        },
      },
    },
  });

  return () => {
    const actor = createActor(machine).start();
    const ask = async (text: string): Promise<string> => {
      actor.send({ type: 'ASK', text });
      return (await waitFor(actor, (snapshot) => snapshot.matches('idle'))).context.reply ?? '';
    };
    return {
      ask,
      askInterruptibly: (text) => ({ answer: ask(text), interrupt: () => actor.send({ type: 'ABORT' }) }),
      stop: () => actor.stop(),
    };
  };
};
