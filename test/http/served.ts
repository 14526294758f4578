import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { agent, memoryStore, step, tool, workflow } from 'rolechart';
import { serve } from 'rolechart/http';
import { scripted } from 'rolechart/testing';
import { onTestFinished } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { actor, deferred, testSystem } from '../support.ts';

export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'rolechart-http-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Calls to the routes under `url`. Each gives `{ status, headers, body }`. */
export function clientOf(url, common = {}) {
  async function send(method, path, body, headers = {}) {
    const isForm = body instanceof FormData;
    const response = await fetch(url + path, {
      method,
      headers: { ...(body !== undefined && !isForm && { 'content-type': 'application/json' }), ...common, ...headers },
      body: isForm || typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: await response[isJson ? 'json' : 'text']() };
  }

  /** `until(type)` gives the events up to the next of that type, or to the end of the stream. */
  async function events(path, headers = {}) {
    const response = await fetch(url + path, { headers: { ...common, ...headers } });
    const reader = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .getReader();
    const leave = () => reader.cancel().catch(() => {});
    onTestFinished(leave);
    const stream = { response, leave, lastId: undefined, until };
    async function until(type?) {
      const seen = [];
      while (seen.length === 0 || seen.at(-1).type !== type) {
        const { done, value } = await reader.read();
        if (done) break;
        stream.lastId = value.id ?? stream.lastId;
        seen.push(JSON.parse(value.data));
      }
      return seen;
    }
    return stream;
  }

  return {
    url,
    events,
    get: (path, headers?) => send('GET', path, undefined, headers),
    post: (path, body?, headers?) => send('POST', path, body, headers),
    delete: (path, headers?) => send('DELETE', path, undefined, headers),
    as: (user) => clientOf(url, { ...common, 'x-user': user }),
  };
}

/** The handler on a port of its own, with a store. */
export async function served({
  model = undefined,
  clock = undefined,
  store = memoryStore(),
  dir = tempDir(),
  ...options
}) {
  const system = testSystem({ model, store, clock });
  const server = await serve({ system, dir, port: 0, ...options });
  onTestFinished(() => server.close({ drainMs: 0 }));
  return { ...clientOf(server.url), system, server, store, dir };
}

export const TASKS = '/ap/v1/agent/tasks';

/** A2A with no client, which would hide the HTTP status. */
export function sendMessage(api, text, fields = {}) {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...fields };
  return api.post(
    '/a2a',
    { jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } },
    { 'a2a-version': '1.0' },
  );
}

export const byHeader = (request) => {
  const owner = request.headers.get('x-user');
  return owner ? { owner, context: { user: owner } } : undefined;
};

/** A role that streams "one two ", then "three" once it is let go. */
export function slowTalker(name = 'Slow') {
  const [begun, gate] = [deferred(), deferred()];
  const model = scripted(async (_, { stream }) => {
    stream('one ');
    stream('two ');
    begun.resolve();
    await gate;
    stream('three');
    return 'one two three';
  });
  return { begun, gate, role: actor(name, (scope) => scope.model.text('Count.'), { model }) };
}

/** An agent whose tool needs approval. `paid` has the context of each payment. */
export function cashier() {
  const paid = [];
  const pay = tool({
    name: 'pay',
    input: z.object({ account: z.string() }),
    needsApproval: true,
    run: (_, { context }) => `receipt ${paid.push(context)}`,
  });
  const model = scripted(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return content.startsWith('receipt') ? 'Paid.' : 'Not paid.';
    return content.includes('pay')
      ? { toolCalls: [{ name: 'pay', arguments: { account: 'NO-93' } }] }
      : `Re: ${content}`;
  });
  return { paid, role: agent({ name: 'Cashier', tools: [pay], model }) };
}

export const workflowOf = (name, run, input = undefined) =>
  workflow({
    name,
    input,
    machine: setup({ actors: { run: step(run) } }).createMachine({
      context: ({ input }) => ({ input }),
      initial: 'running',
      states: {
        running: {
          invoke: {
            src: 'run',
            input: ({ context }) => context.input,
            onDone: { target: 'done', actions: assign({ output: ({ event }) => event.output }) },
          },
        },
        done: { type: 'final' },
      },
      output: ({ context }) => context.output,
    }),
  });

/** Waits twice: for a title, then for leave to publish. */
export const publish = workflowOf(
  'publish',
  async ({ topic }, { wait, context }) => {
    const title = await wait('title', { schema: z.string().min(3), data: { topic } });
    return { title, published: await wait('go', { schema: z.boolean() }), by: context?.user };
  },
  z.strictObject({ topic: z.string() }),
);

export const shout = workflowOf('shout', (text) => text.toUpperCase(), z.string());

export function formOf(name, content, folder?) {
  const form = new FormData();
  form.set('file', new Blob([content]), name);
  if (folder !== undefined) form.set('relative_path', folder);
  return form;
}
