import {
  agent,
  createSystem,
  cron,
  mcp,
  memoryStore,
  openai,
  RolechartError,
  role,
  sequence,
  UsageError,
} from 'rolechart';
import { postgres } from 'rolechart/cluster';
import { serve } from 'rolechart/http';

class OutOfStock extends UsageError {}

const failureOf = (work: Promise<unknown>) => work.then(String, (error) => error);

// CommonJS has no `await` at the top.
async function main() {
  const store = memoryStore();
  const system = createSystem({ model: openai('gpt-5'), store });
  const alice = agent({ name: 'Alice' });
  const token = 't'.repeat(24);
  const server = await serve({ system, agent: alice, token, port: 0 });
  const call = (path: string, body?: object, key = token) =>
    fetch(server.url + path, {
      method: body ? 'POST' : 'GET',
      body: JSON.stringify(body),
      headers: { 'content-type': 'application/json', authorization: `Bearer ${key}`, 'a2a-version': '1.0' },
    });

  const refusals = [call('/runs', undefined, 'x'), call('/runs/x'), call('/roles/Alice/conversations/c/messages', {})];
  const params = { message: { messageId: 'm', parts: [{ text: 'Hi' }] } };
  const { result } = await (await call('/a2a', { jsonrpc: '2.0', id: 1, method: 'SendMessage', params })).json();

  const workflow = sequence({ roles: [alice] });
  const spent = await failureOf(system.start(workflow, 'Over quota', { id: 'run' }).result);
  const revived = await failureOf(system.open(workflow, 'run').result);
  const run = () => Promise.reject(new OutOfStock('conflict', 'None left.'));
  await failureOf(system.open(role({ name: 'Shop', actions: { Sell: { run } } }), 'shop').ask('One'));
  const entries = [...(await store.read('run', 0)), ...(await store.read('shop', 0))];

  const ticks = cron('* * * * * *', 'tick');
  console.log(
    JSON.stringify({
      statuses: (await Promise.all(refusals)).map(({ status }) => status),
      reply: result.task.artifacts[0].parts[0].text,
      names: [spent.name, revived.cause.name, revived.cause instanceof RolechartError],
      stored: entries.flatMap((entry) => (entry.type === 'turn.ended' && 'error' in entry ? entry.error.name : [])),
      resumed: (await system.resume(workflow, 'run').result).last.content,
      tick: await new Promise((resolve) => {
        const subscription = ticks.subscribe((tick) => resolve(subscription.unsubscribe() ?? tick));
      }),
      missing: [
        (await failureOf(postgres('postgres://127.0.0.1:1/none').list())).code,
        (await failureOf(mcp({ command: 'none' }))).code,
      ],
    }),
  );
  await server.close();
}

void main();
