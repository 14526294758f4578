// The subjects in which a person approves things. In those that are deployed, each process is a new release.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { agent, ask, role, tool, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { filter, firstValueFrom } from 'rxjs';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { effect, note, PACE } from './subjects.ts';

const ROUNDS = 3;
const TURNS = ['first', 'second', 'third'];
const isRefused = (item) => item.endsWith('.1');

/** What is paid for has the time in its prompt, and no two replies are the same. A receipt shows which one is stored. */
async function paid(item) {
  await effect('model', item);
  return `receipt:${item}:${randomUUID()}`;
}

const writing = scripted(({ messages }) => paid(JSON.parse(messages.at(-1).content).item));

const refunding = scripted(async ({ messages }) => {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  const round = turn.filter(({ role }) => role === 'assistant').length;
  const item = `${turn[0].content}-${round}`;
  const text = await paid(item);
  for (const { toolCallId, content } of turn) if (/outcome is unknown/.test(content)) note('doubt', toolCallId);
  const call = (id) => ({ id, name: 'refund', arguments: { item: id, draft: text } });
  return { text, toolCalls: round < ROUNDS ? [`${item}.0`, `${item}.1`, `${item}.2`].map(call) : [] };
});

const carryOut = (item, draft) => effect('once', item, draft).then(() => `receipt:${item}:done`);

/** `release` makes the edits that open work must bear, and `version` those that need `previous`. */
function clerk(release, version, versioning = {}) {
  const refund = tool({
    name: 'refund',
    input: z.object({ item: z.string(), draft: z.string() }),
    needsApproval: true,
    timeoutMs: release % 2 === 0 ? 600_000 : undefined,
    run: ({ item, draft }, { step }) =>
      step(`look up v${version}`, () => effect('again', `${item}-look`).then(() => `receipt:${item}-look:done`), {
        idempotent: true,
      }).then(() => carryOut(item, draft)),
  });
  return agent({
    name: 'Clerk',
    instructions: `Refund, by the rules of release ${release}.`,
    tools: [refund, tool({ name: `tool_of_${release}`, run: () => 'unused' })],
    hooks: release % 2 === 0 ? { tool: (call, next) => setTimeout(1).then(() => next(call)) } : [],
    model: refunding,
    ...versioning,
  });
}

function editor(release, version) {
  async function publish(name, { model, wait, step }) {
    for (let round = 0; round < ROUNDS; round++) {
      const item = `${name}.${round}`;
      const draft = await model.text(JSON.stringify({ item: `${item}-draft`, release, time: Date.now() }));
      if (!(await wait(`approval v${version}`, { data: { item, draft } }))) continue;
      await step(`send v${version}`, () => carryOut(item, draft)).catch((error) => {
        if (error.code !== 'in_doubt') throw error;
        note('doubt', item);
      });
    }
    return name;
  }
  const run = async (scope) => (await Promise.all(['mail', 'post'].map((name) => publish(name, scope)))).join();
  return role({ name: `Editor${version}`, actions: { Publish: { run } }, model: writing });
}

function desk(release, version) {
  const lane = (src) => ({
    initial: `asking${version}`,
    states: {
      [`asking${version}`]: { invoke: { src, input: src, onDone: { target: 'done', actions: 'count' } } },
      done: { type: 'final' },
    },
  });
  return workflow({
    name: 'desk',
    version,
    previous: version > 1 ? [desk(release, version - 1)] : [],
    machine: setup({
      actors: { refunds: ask(clerk(release, version)), drafts: ask(editor(release, version)) },
      actions: { count: assign({ replies: ({ context }) => context.replies + 1 }) },
    }).createMachine({
      id: `desk${version}`,
      context: { replies: 0 },
      initial: 'working',
      states: {
        working: { type: 'parallel', states: { refunds: lane('refunds'), drafts: lane('drafts') }, onDone: 'done' },
        done: { type: 'final' },
      },
      output: ({ context }) => context,
    }),
  });
}

const clerkOf = (release, version) =>
  clerk(release, version, { version, previous: version > 1 ? [clerkOf(release, version - 1)] : [] });

/** Answers each question after a moment, and notes what was shown and whether the answer was acknowledged. */
async function person(handle, system) {
  const seen = new Set();
  const answer = async ({ id, data }) => {
    if (seen.has(id)) return;
    seen.add(id);
    const { item, draft } = data.arguments ?? data;
    note('shown', item, draft);
    await setTimeout(PACE * 2 * Math.random());
    await handle.answer(id, !isRefused(item));
    note('answered', item);
  };
  await handle.ready;
  const { cursor: after } = await system.get(handle.id);
  handle.events({ after }).subscribe(({ type, wait }) => type === 'wait.opened' && answer(wait));
  for (const wait of await handle.waiting()) void answer(wait);
}

function runOf(definition, system) {
  const run = system.start(definition, undefined, { id: 'run' });
  void person(run, system);
  return run.result;
}

async function conversationOf(definition, system) {
  const chat = system.open(definition, 'run');
  void person(chat, system);
  for (const id of TURNS) {
    const { replyId } = await chat.tell({ id, content: id });
    await firstValueFrom(
      chat.events().pipe(filter((event) => event.type === 'turn.ended' && event.replyId === replyId)),
    );
  }
  return (await chat.memory()).map(({ from, content }) => `${from} ${content.replace(/:[\w-]{36}$/, '')}`);
}

/** It throws unless each approval was carried out as shown, or is reported as in doubt, and no refusal was. */
function audit(lines) {
  const items = new Map();
  for (const [kind, item, draft] of lines.map((line) => line.split(' '))) {
    const past = items.get(item) ?? {};
    assert(kind !== 'shown' || !past.answered, `${item} was answered, and asked again`);
    assert(kind !== 'once' || !isRefused(item), `${item} was refused, and done`);
    assert(kind !== 'once' || past.shown === draft, `${item} was not done as it was shown`);
    items.set(item, { ...past, [kind]: draft || true });
  }
  const asked = [...items].filter(([, { shown, doubt }]) => shown || doubt);
  for (const [item, { once, doubt }] of asked) assert(isRefused(item) || once || doubt, `${item} was approved in vain`);
  return { questions: asked.length, doubts: asked.filter(([, { doubt }]) => doubt).length };
}

export const APPROVING = {
  approvals: { audit, drive: (system) => runOf(desk(1, 1), system) },
  deploys: { audit, drive: (system, release) => runOf(desk(release, release), system) },
  conversation: {
    audit,
    drive: (system, release) => conversationOf(clerkOf(release, release), system),
    isOver: (entries) => entries.filter(({ type }) => type === 'turn.ended').length === TURNS.length,
  },
};
