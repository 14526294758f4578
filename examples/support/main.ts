// A support service: one stored conversation for each customer, a hand-off to billing, and refunds that staff approve.
// Run: npx tsx examples/support/main.ts      With OPENAI_API_KEY set, the model is real.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createSystem, openai } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { supportAgent } from './agents.ts';
import { supportApp } from './app.ts';
import { standIn } from './stand-in.ts';

const { PORT = '3000', DATA_DIR = '.rolechart/support', STAFF_TOKEN = randomUUID(), OPENAI_API_KEY } = process.env;

const model = OPENAI_API_KEY ? openai(process.env.OPENAI_MODEL ?? 'gpt-6.1-sol') : standIn();
const system = createSystem({ model, store: sqlite(join(DATA_DIR, 'support.db')) });
const app = supportApp(system, supportAgent(join(DATA_DIR, 'refunds')), STAFF_TOKEN);

const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(PORT) }, ({ port }) => {
  console.log(`Customers: http://127.0.0.1:${port}/`);
  console.log(`Staff:     http://127.0.0.1:${port}/desk#${STAFF_TOKEN}`);
});

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => server.close(() => void system.stop({ drainMs: 10_000 })));
}
