// Talks until the store refuses, and prints how many turns were acknowledged.
import { randomBytes } from 'node:crypto';
import { createSystem, role } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';

const system = createSystem({ store: sqlite(process.argv[2]) });
const talk = system.open(role({ name: 'Eve', actions: { Act: { run: () => 'ok' } } }), 'talk');
let acknowledged = 0;
try {
  for (; acknowledged < 10_000; acknowledged++) await talk.ask(randomBytes(5000).toString('base64'));
} catch ({ code, message }) {
  console.log(JSON.stringify({ acknowledged, code, message }));
}
await system.stop();
