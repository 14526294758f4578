import { agent, memoryStore, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { z } from 'zod';
import { manualClock, settle, testSystem } from '../support.ts';

/** One store and one clock, and a system at a time. `open` stops the last system, as a deploy does. */
export function service(options = {}) {
  const [store, clock] = [options.store ?? memoryStore(), manualClock(1_000_000)];
  const self = {
    store,
    clock,
    system: undefined,
    async restart(more = {}) {
      await settle();
      await self.system?.stop();
      self.system = testSystem({ clock, ...options, store, ...more });
      return self.system;
    },
    open: async (definition, more) => (await self.restart(more)).open(definition, 'id'),
    async begin(definition, input = 'Go') {
      const system = await self.restart();
      const isRun = definition.kind === 'workflow';
      const handle = isRun ? system.start(definition, input, { id: 'id' }) : system.open(definition, 'id');
      await (isRun ? handle.ready : handle.tell(input));
      await settle();
      return handle;
    },
    /** Answers the first wait, or that of this name. Resolves with `taken`, or with the error. */
    async answer(handle, value, { name, after = 0 } = {}) {
      const wait = (await handle.waiting()).find((one) => one.name === (name ?? one.name));
      const outcome = handle.answer(wait.id, value).then(
        () => 'taken',
        (error) => error,
      );
      await clock.advance(after);
      await outcome;
      await settle();
      return outcome;
    },
    journal: async () => structuredClone(await store.read('id', 0)),
  };
  return self;
}

export const lastSaid = async (chat) => (await chat.memory()).at(-1).content;

/** Calls the tool once for each message, and then says its result. */
export const caller = (name, args = {}) =>
  scripted(({ messages }) =>
    messages.at(-1).role === 'tool' ? messages.at(-1).content : { toolCalls: [{ name, arguments: args }] },
  );

export const clerk = (run, { hooks, ...options } = {}) =>
  agent({
    name: 'Clerk',
    hooks,
    model: caller('refund', { usd: 45 }),
    tools: [tool({ name: 'refund', input: z.object({ usd: z.number() }), run, ...options })],
  });
