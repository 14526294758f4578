// An agent with two tools. A refund of more than $20 waits until you approve it at the terminal.
import { createInterface } from 'node:readline';
import { agent, createSystem, openai, tool } from 'rolechart';
import { concatMap, filter } from 'rxjs';
import { z } from 'zod';

const orders = new Map([['A-17', { item: 'kettle', usd: 45 }]]);

const findOrder = tool({
  name: 'find_order',
  description: 'What was bought, and for how much.',
  input: z.object({ id: z.string() }),
  run: ({ id }) => orders.get(id) ?? 'There is no such order.',
});

const refund = tool({
  name: 'refund',
  description: 'Pays money back to the customer.',
  input: z.object({ id: z.string(), usd: z.number().positive() }),
  needsApproval: ({ usd }) => usd > 20,
  run: ({ id, usd }) => `Refunded $${usd} for ${id}.`,
});

await using system = createSystem({ model: openai('gpt-6.1-sol') });
const clerk = system.spawn(
  agent({ name: 'Clerk', instructions: 'You refund broken goods in full.', tools: [findOrder, refund] }),
);

const terminal = createInterface({ input: process.stdin });
const lines = terminal[Symbol.asyncIterator]();
system.events$
  .pipe(
    filter((event) => event.type === 'wait.opened'),
    // One question at a time, though calls may wait side by side.
    concatMap(async ({ wait }) => {
      console.log(`Approve ${JSON.stringify(wait.data)}? (y/n)`);
      await clerk.answer(wait.id, (await lines.next()).value === 'y');
    }),
  )
  .subscribe();

try {
  console.log((await clerk.ask('My order A-17 came broken.')).content);
} finally {
  terminal.close();
}
