// Run: npx tsx examples/support/main.ts      With OPENAI_API_KEY set, the model is real.
import { serve } from '@hono/node-server';
import { createSystem, openai } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { supportAgent } from './agents.ts';
import { supportApp } from './app.ts';
import { pay, standIn } from './stand-in.ts';

const { PORT = '3000', DATA_DIR = '.rolechart/support', STAFF_TOKEN = crypto.randomUUID() } = process.env;

const model = process.env.OPENAI_API_KEY ? openai(process.env.OPENAI_MODEL ?? 'gpt-6.1-sol') : standIn();
const system = createSystem({ model, store: sqlite(`${DATA_DIR}/support.db`) });
const { fetch } = supportApp(system, supportAgent(pay), STAFF_TOKEN);

const server = serve({ fetch, hostname: '127.0.0.1', port: Number(PORT) }, ({ port }) =>
  console.log(`Customers: http://127.0.0.1:${port}/\nStaff: http://127.0.0.1:${port}/?desk#${STAFF_TOKEN}`),
);

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => server.close(() => system.stop({ drainMs: 10_000 })));
}
