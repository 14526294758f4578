// Streams, leaks and the middleware's cost, on loopback with a scripted model and SQLite.
// Run: npx tsx bench/http.ts [streams] [leaks] [hono] [express] [fastify]
// It exits with 1 if a target is missed.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { createParser } from 'eventsource-parser';

const STREAMS = 1000;
const MESSAGES = 3;
const REQUESTS = 10_000;
const WARM_UP = 2000;
/** The size of a very small object. What does grow is V8's own lists of optimized code. */
const HEAP_BYTES_PER_REQUEST = 16;
const WARM_UP_ROUNDS = 20;
const ROUNDS = 101;
/** Express takes five times as long for each. */
const ROUND_REQUESTS = { Hono: 480, Express: 160, Fastify: 480 };
const CONNECTIONS = 16;
const CHAT = '/api/roles/Parrot/conversations';

const range = (length) => Array.from({ length }, (_, index) => index);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function verdict(met) {
  if (!met) process.exitCode = 1;
  return met ? 'met' : 'MISSED';
}

async function withServer(use) {
  const dir = mkdtempSync(join(tmpdir(), 'rolechart-bench-'));
  const child = fork(new URL('../test/http/bench-server.ts', import.meta.url), [dir], {
    execArgv: [...process.execArgv, '--no-warnings'],
  });
  const reply = async () => (await once(child, 'message'))[0];
  await reply();
  try {
    await use((...command) => child.send(command) && reply());
  } finally {
    child.disconnect();
    await once(child, 'exit');
    rmSync(dir, { recursive: true, force: true });
  }
}

function send(port, user, path, { body = undefined, headers = {} } = {}) {
  const all = { 'x-user': `user${user}`, 'content-type': 'application/json', ...headers };
  const options = { host: '127.0.0.1', port, path, method: body ? 'POST' : 'GET', headers: all, agent: false };
  return request(options).end(JSON.stringify(body));
}

async function responseTo(sent) {
  const [response] = await once(sent, 'response');
  if (response.statusCode >= 300) throw new Error(`${sent.path} gave ${response.statusCode}.`);
  return response.setEncoding('utf8');
}

const bodyOf = async (sent) => (await (await responseTo(sent)).toArray()).join('');

/** All streams are open before the first message. Every other client breaks its stream in each reply. */
async function streams(ask) {
  const port = await ask('service');
  const open = (user, lastId = '0') =>
    responseTo(send(port, user, `${CHAT}/c/events`, { headers: { 'last-event-id': lastId } }));
  const opened = await Promise.all(range(STREAMS).map((user) => open(user)));
  const [start, cpu] = [performance.now(), await ask('cpu')];
  let breaks = 0;

  async function talk(first, user) {
    const contents = range(MESSAGES).map((number) => `message ${number} from client ${user}`);
    const [said, replies, broken] = [[], [], new Set()];
    const sending = (async () => {
      for (const content of contents) await bodyOf(send(port, user, `${CHAT}/c/messages`, { body: { content } }));
    })();
    for (let response = first, lastId = '0'; ; response = await open(user, lastId), breaks++) {
      let leaving = false;
      const parser = createParser({
        onEvent({ id, data }) {
          if (leaving) return;
          const event = JSON.parse(data);
          lastId = id ?? lastId;
          if (event.type === 'turn.queued') said.push(event.message.content);
          if (event.type === 'turn.ended') replies.push(event.reply?.content);
          leaving = user % 2 === 1 && event.type === 'model.text' && !broken.has(event.replyId);
          if (leaving) broken.add(event.replyId);
        },
      });
      for await (const text of response) {
        parser.feed(text);
        if (leaving || replies.length >= MESSAGES) break;
      }
      if (!leaving) break;
    }
    await sending;
    return isDeepStrictEqual([said, replies], [contents, contents.map((content) => `You said: ${content}`)]);
  }

  const whole = (await Promise.all(opened.map(talk))).filter(Boolean).length;
  const [seconds, cpuSeconds] = [(performance.now() - start) / 1e3, ((await ask('cpu')) - cpu) / 1e6];
  console.log(
    `Streams: ${whole} of ${STREAMS} had all ${2 * MESSAGES} messages once and in order: ${verdict(whole === STREAMS)}`,
  );
  console.log(`  ${breaks} reconnects; ${seconds.toFixed(1)} s, with ${cpuSeconds.toFixed(1)} s of the server's CPU`);
}

/** In bytes. V8 goes on compiling for a long time, and keeps that in the heap too. */
function heapIn(path) {
  const { snapshot, nodes } = JSON.parse(readFileSync(path, 'utf8'));
  const { node_fields: fields, node_types: types } = snapshot.meta;
  const [type, size] = [fields.indexOf('type'), fields.indexOf('self_size')];
  const heap = { data: 0, code: 0 };
  for (let at = 0; at < nodes.length; at += fields.length) {
    heap[types[type][nodes[at + type]] === 'code' ? 'code' : 'data'] += nodes[at + size];
  }
  return heap;
}

/** Four kinds of request in turn: through the middleware, a turn that is waited for, a run that is, and a stream. */
async function leaks(ask) {
  const port = await ask('service');
  let [next, dropped] = [0, 0];

  async function one(number) {
    const [kind, drops] = [number % 4, Math.floor(number / 4) % 2 === 1];
    const [path, body] = [
      ['/ask'],
      [`${CHAT}/c/messages?wait=true`, { content: 'hello' }],
      ['/api/workflows/crew/runs?wait=true', { input: 'hello' }],
      [drops ? `${CHAT}/c/events` : `${CHAT}/c`],
    ][kind];
    const sent = send(port, number, path, { body }).on('error', () => {});
    if (!drops) return bodyOf(sent);
    // The model takes 60 ms, so no answer to a POST has come yet.
    if (body) await once(sent, 'finish').then(() => delay(30));
    else await once(await responseTo(sent), 'data');
    sent.destroy();
    dropped++;
  }
  const upTo = (end) =>
    Promise.all(
      range(32).map(async () => {
        while (next < end) await one(next++);
      }),
    );

  // A count that is zero under load too would prove nothing.
  const [, busy] = await Promise.all([upTo(WARM_UP), delay(2000).then(() => ask('count'))]);
  const before = await ask('census');
  dropped = 0;
  await upTo(WARM_UP + REQUESTS);
  const after = await ask('census');
  for (const census of [before, after]) census.heap = heapIn(census.snapshot);
  const growth = (after.heap.data - before.heap.data) / REQUESTS;
  const met =
    Object.entries(after.held).every(([name, count]) => count <= before.held[name]) && growth < HEAP_BYTES_PER_REQUEST;
  const cancelled = after.ended.cancelled - before.ended.cancelled;
  console.log(`Leaks: ${REQUESTS} requests, ${dropped} dropped, ${cancelled} turns cancelled by that: ${verdict(met)}`);
  const rowOf = ({ held, heap }) => ({ ...held, ...(heap && { 'data bytes': heap.data, 'code bytes': heap.code }) });
  console.table({ 'under load': rowOf(busy), 'after warm-up': rowOf(before), 'at the end': rowOf(after) });
}

/** The server's CPU time for each request. Short rounds take turns, so that a busy machine slows all alike. */
const overheadOf = (framework) => async (ask) => {
  const kinds = ['none', 'none again', 'idle', 'ours'];
  const sockets = {};
  for (const kind of kinds) {
    const port = await ask('emptyRoute', framework, kind);
    sockets[kind] = range(CONNECTIONS).map(() => connect(port, '127.0.0.1').setEncoding('latin1'));
  }
  const hit = (socket, left = ROUND_REQUESTS[framework] / CONNECTIONS) =>
    new Promise((resolve, reject) => {
      const get = () => socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
      socket.removeAllListeners('data').on('data', (text) => {
        if (!/^HTTP\/1.1 200.*ok$/s.test(text)) reject(new Error(text));
        else if (--left > 0) get();
        else resolve();
      });
      get();
    });
  const rounds = [];
  for (const round of range(WARM_UP_ROUNDS + ROUNDS)) {
    const times = {};
    for (const place of range(kinds.length)) {
      const kind = kinds[(round + place) % kinds.length];
      const before = await ask('cpu');
      await Promise.all(sockets[kind].map((socket) => hit(socket)));
      times[kind] = ((await ask('cpu')) - before) / ROUND_REQUESTS[framework];
    }
    if (round >= WARM_UP_ROUNDS) rounds.push(times);
  }
  for (const socket of Object.values(sockets).flat()) socket.destroy();
  const added = (kind, base = 'none') => 100 * (median(rounds.map((times) => times[kind] / times[base])) - 1);
  const shown = (...given) => `${added(...given).toFixed(1)}%`;
  console.log(
    `${framework}: ours adds ${shown('ours')} to ${median(rounds.map(({ none }) => none)).toFixed(1)} µs: ${verdict(added('ours') < 5)}`,
  );
  console.log(
    `  one that does nothing adds ${shown('idle')}, ours ${shown('ours', 'idle')} to that; noise ${shown('none again')}`,
  );
};

const parts = {
  streams,
  leaks,
  hono: overheadOf('Hono'),
  express: overheadOf('Express'),
  fastify: overheadOf('Fastify'),
};
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await withServer(parts[name]);
