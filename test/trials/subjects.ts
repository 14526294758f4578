// The workflows that the trials break. Each effect notes in a file that it has begun, which no kill can take back.
import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { agent, ask, debate, step, team, tool, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const { TRIAL_LEDGER, TRIAL_PACE_MS = '10' } = process.env;
export const PACE = Number(TRIAL_PACE_MS);

export const digest = (text) => createHash('sha256').update(text).digest('hex').slice(0, 32);

export function note(...words) {
  if (TRIAL_LEDGER) appendFileSync(TRIAL_LEDGER, `${words.join(' ')}\n`);
}

export async function effect(kind, identity, ...more) {
  note(kind, identity, ...more);
  await setTimeout(PACE * (0.5 + Math.random()));
}

export const noted = (model) => ({
  name: model.name,
  async call(request, options) {
    await effect('model', digest(JSON.stringify(request)));
    return model.call(request, options);
  },
});

/** What it says depends on all that it was shown, so a lost or doubled message changes the output. */
const gist = ({ messages }) => digest(messages.map(({ content }) => content).join('\n')).slice(0, 8);
const talker = (name, say = gist) => agent({ name, instructions: `You are ${name}.`, model: noted(scripted(say)) });

export const debating = debate({
  debaters: [talker('Pro'), talker('Con')],
  moderator: talker('Chair', (request) => ({ finished: false, answer: gist(request) })),
  maxRounds: 4,
});

const ROUNDS = 5;
const effectful = (name, idempotent) =>
  tool({
    name,
    idempotent,
    input: z.object({ item: z.string() }),
    run: ({ item }, { key }) => effect(idempotent ? 'again' : 'once', key).then(() => `${name}=${item};`),
  });

/** A charge that a kill left in doubt is reported as such, and this model then goes on, as it would after any other. */
function shop({ messages }) {
  const round = messages.filter(({ toolCalls }) => toolCalls?.length > 0).length;
  const found = messages.flatMap(({ content }) => content.match(/^look=.*/) ?? []);
  if (round === ROUNDS) return found.join('');
  const order = messages.find(({ role }) => role === 'user').content;
  const call = (name, at) => ({ id: `call_${round}_${at}`, name, arguments: { item: `${order} ${round}.${at}` } });
  return { toolCalls: ['look', 'charge', 'look', 'charge'].map(call) };
}

const tools = [effectful('look', true), effectful('charge', false)];
export const shopping = team({
  name: 'shopping',
  roles: [agent({ name: 'Clerk', instructions: 'Shop.', on: ['Request'], tools, model: noted(scripted(shop)) })],
});

const keep = (key) =>
  assign({ [key]: ({ context, event }) => [...context[key], event.output.content ?? event.output] });
const lane = (key) => ({
  initial: 'asking',
  states: {
    asking: {
      invoke: {
        src: key,
        input: ({ context }) => `${context.topic} ${context[key].length}`,
        onDone: { target: 'pausing', actions: keep(key) },
      },
    },
    pausing: {
      after: { pause: [{ guard: ({ context }) => context[key].length < 4, target: 'asking' }, { target: 'done' }] },
    },
    done: { type: 'final' },
  },
});

export const charting = workflow({
  name: 'charting',
  machine: setup({
    delays: { pause: PACE },
    actors: {
      left: ask(talker('Left')),
      right: ask(talker('Right')),
      saved: step((text, { key }) => effect('again', key).then(() => `saved ${text}`), { idempotent: true }),
    },
  }).createMachine({
    context: ({ input }) => ({ topic: input, left: [], right: [], saved: [] }),
    initial: 'working',
    states: {
      working: {
        type: 'parallel',
        states: { left: lane('left'), right: lane('right'), saved: lane('saved') },
        onDone: 'done',
      },
      done: { type: 'final' },
    },
    output: ({ context }) => context,
  }),
});

export const SUBJECTS = {
  debate: { workflow: debating, input: (topic) => ({ topic }) },
  agent: { workflow: shopping, input: (topic) => topic },
  chart: { workflow: charting, input: (topic) => topic },
};

/** An output without the ids and hashes that differ between any two runs. */
export const comparable = (output) =>
  JSON.stringify(output, (key, value) => (['id', 'replyId', 'commit', 'dir'].includes(key) ? undefined : value));
