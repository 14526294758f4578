import { agent, step, workflow } from 'rolechart';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { actor, settle, testSystem } from '../support.ts';
import { caller, clerk, lastSaid, service } from './restarts.ts';

const paying = (paid, options) => clerk(({ usd }) => `paid ${paid.push(usd) && usd}`, options);
const amount = (usd) => ({ tool: (call, next) => next({ ...call, arguments: { usd } }) });

describe('13. An answer binds', () => {
  test.each([
    ['needsApproval is now false', { needsApproval: false }],
    ['a hook now changes the arguments', { needsApproval: true, hooks: amount(1) }],
    ['a hook tries again', { hooks: { tool: (call, next) => next(call).catch(() => next(call)) } }],
  ])('a refusal holds though %s', async (_, now) => {
    const [app, paid] = [service(), []];
    await app.begin(paying(paid, { needsApproval: true }));
    const chat = await app.open(paying(paid, now));
    expect(await app.answer(chat, { approved: false, reason: 'Fraud' })).toBe('taken');
    expect([paid, await chat.waiting()]).toEqual([[], []]);
    expect(await lastSaid(chat)).toContain('They said: Fraud');
  });

  test('arguments that have changed since they were shown are shown again', async () => {
    const [app, paid] = [service(), []];
    await app.begin(paying(paid, { needsApproval: true }));
    const chat = await app.open(paying(paid, { needsApproval: true, hooks: amount(450) }));
    await app.answer(chat, true);
    expect([paid, await chat.waiting()]).toMatchObject([[], [{ data: { arguments: { usd: 450 } } }]]);
    const later = await app.open(paying(paid, { needsApproval: true, hooks: amount(450) }));
    await app.answer(later, true);
    expect(paid).toEqual([450]);
  });

  test('a call that was approved goes on with what was shown', async () => {
    const [app, paid] = [service(), []];
    const run = async ({ usd }, { wait }) => paid.push([usd, await wait('account')]);
    await app.answer(await app.begin(clerk(run, { needsApproval: true })), true);
    await app.answer(await app.open(clerk(run, { needsApproval: true, hooks: amount(450) })), 'NO12');
    expect(paid).toEqual([[45, 'NO12']]);
  });

  test.each([
    ['a hook now refuses', (paid) => paying(paid, { hooks: { tool: () => 'Not allowed.' } }), 'Not allowed.'],
    ['the tool is gone', () => agent({ name: 'Clerk', model: caller('refund') }), 'no tool named "refund"'],
  ])('if %s, the approval is closed and nothing runs', async (_, next, said) => {
    const [app, paid] = [service(), []];
    await app.begin(paying(paid, { needsApproval: true }));
    const chat = await app.open(next(paid));
    expect(await app.answer(chat, true)).toBe('taken');
    expect([paid, await chat.waiting()]).toEqual([[], []]);
    expect(await lastSaid(chat)).toContain(said);
  });

  test('a tool does not begin when the hook that asked about it no longer does', async () => {
    const [app, paid] = [service(), []];
    const asking = { tool: async (call, next, { wait }) => ((await wait('ok')) ? next(call) : 'No.') };
    await app.begin(paying(paid, { hooks: asking }));
    expect(await app.answer(await app.open(paying(paid)), false, { after: 5000 })).toMatchObject({
      code: 'chart_changed',
    });
    expect(paid).toEqual([]);
  });

  test('a tool runs once though a hook waits for a person after it', async () => {
    const [app, paid] = [service(), []];
    const review = { tool: async (call, next, { wait }) => wait('review', { data: await next(call) }) };
    await app.begin(paying(paid, { hooks: review }));
    const chat = await app.open(paying(paid, { hooks: review }));
    await app.answer(chat, 'Fine.');
    expect([paid, await lastSaid(chat)]).toEqual([[45], 'Fine.']);
  });

  test('data that has changed is shown again, and the turn stays in memory until that is answered', async () => {
    vi.useFakeTimers({ toFake: ['setInterval'] });
    try {
      const [app, sent] = [service(), []];
      let version = 0;
      const mailer = actor('Mailer', async ({ wait, step }) => {
        const draft = `draft ${++version}`;
        if (await wait('ok', { data: draft })) await step('send', () => sent.push(draft));
      });
      await app.begin(mailer);
      const chat = await app.open(mailer);
      await app.answer(chat, true);
      await vi.advanceTimersByTimeAsync(5000);
      expect([sent, app.system.eventsOf('run.suspended')]).toEqual([[], []]);
      expect(await chat.waiting()).toMatchObject([{ data: 'draft 2' }]);
      await app.answer(chat, true);
      expect(sent).toEqual(['draft 2']);
    } finally {
      vi.useRealTimers();
    }
  });

  test.each([
    [true, ['draft 2']],
    [false, []],
  ])(
    'an earlier answer whose data has changed is asked for again before anything new: %s',
    async (second, expected) => {
      const [app, sent] = [service(), []];
      let version = 0;
      const mailer = actor('Mailer', async ({ wait, step }) => {
        const draft = `draft ${++version}`;
        if (await wait('ok', { data: draft })) await wait('when').then(() => step('send', () => sent.push(draft)));
      });
      await app.answer(await app.begin(mailer), true);
      const chat = await app.open(mailer);
      await app.answer(chat, 'now');
      expect([sent, await chat.waiting()]).toMatchObject([[], [{ name: 'ok', data: 'draft 2' }]]);
      await app.answer(chat, second);
      expect(sent).toEqual(expected);
      expect(app.system.eventsOf('turn.ended')[0].error?.code).toBe(second ? undefined : 'refused');
    },
  );
});

describe('a deadline', () => {
  const patient = actor('Patient', ({ wait }) => wait('ok', { timeoutMs: 1000 }).catch(({ code }) => code));

  test('rejects the wait of a spawned role', async () => {
    const { clock } = service();
    const reply = testSystem({ clock }).spawn(patient).ask('Go');
    await clock.advance(1000);
    expect((await reply).content).toBe('timeout');
  });

  test('makes a suspended conversation due, and an answer after it is refused', async () => {
    const app = service();
    const [{ expiresAt }] = await (await app.begin(patient)).waiting();
    await app.restart();
    expect([expiresAt, (await app.store.get('id')).dueAt]).toEqual([app.clock.now() + 1000, expiresAt]);
    await app.clock.advance(1000);
    const chat = app.system.open(patient, 'id');
    expect(await app.answer(chat, 'late')).toMatchObject({ code: 'not_found' });
    expect(await lastSaid(chat)).toBe('timeout');
  });

  test('leaves a call that nobody approved not run, and an approval names its call', async () => {
    const [app, paid] = [service(), []];
    const chat = await app.begin(paying(paid, { needsApproval: true, approvalTimeoutMs: 1000 }));
    expect(await chat.waiting()).toMatchObject([{ callId: app.system.eventsOf('tool.started')[0].call.id }]);
    await app.clock.advance(1000);
    await settle();
    expect([paid, await lastSaid(chat)]).toEqual([[], 'Error: Nobody approved this call in time, so it was not run.']);
  });

  test.each([0, -1, Number.NaN, '5'])('of %s is refused', async (timeoutMs) => {
    const bad = testSystem().spawn(actor('Bad', ({ wait }) => wait('ok', { timeoutMs })));
    await expect(bad.ask('Go')).rejects.toMatchObject({ code: 'invalid_argument' });
    expect(() =>
      clerk(() => {}, { approvalTimeoutMs: timeoutMs === '5' ? Number.POSITIVE_INFINITY : timeoutMs }),
    ).toThrow('approvalTimeoutMs');
  });
});

describe('a change that the person could not see', () => {
  const tipping = (tip) => z.object({ usd: z.number(), tip: z.number().default(tip) });

  test('a default of the schema is shown, and a new one is asked about', async () => {
    const [app, paid] = [service(), []];
    await app.begin(clerk((input) => paid.push(input), { needsApproval: true }));
    const chat = await app.open(clerk((input) => paid.push(input), { needsApproval: true, input: tipping(900) }));
    await app.answer(chat, true);
    expect([paid, await chat.waiting()]).toMatchObject([
      [],
      [{ data: { arguments: { usd: 45 }, input: { tip: 900 } } }],
    ]);
  });

  test('a call that was approved keeps the default that was shown', async () => {
    const [app, paid] = [service(), []];
    const run = (input, { wait }) => wait('account').then(() => paid.push(input));
    await app.answer(await app.begin(clerk(run, { needsApproval: true, input: tipping(5) })), true);
    await app.answer(await app.open(clerk(run, { needsApproval: true, input: tipping(900) })), 'NO12');
    expect(paid).toEqual([{ usd: 45, tip: 5 }]);
  });

  test('a chart stops if it now gives another input to a step in which that was approved', async () => {
    const [app, paid] = [service(), []];
    const asking = (id, target) => ({ invoke: { id, src: id, input: ({ context }) => context.usd, onDone: target } });
    const actors = {
      approve: step((usd, { wait }) => wait('ok', { data: usd })),
      pay: step((usd, { wait }) => wait('when').then(() => paid.push(usd))),
    };
    const states = { a: asking('approve', 'b'), b: asking('pay', 'c'), c: { type: 'final' } };
    const flow = (context) =>
      workflow({ name: 'flow', machine: setup({ actors }).createMachine({ context, initial: 'a', states }) });
    await app.answer(await app.begin(flow({ usd: 100 })), true);
    expect((await app.answer(await app.open(flow({ usd: 900 })), 'now')).message).toContain('another input');
    await app.answer(await app.open(flow({ usd: 100, added: true })), 'now');
    expect(paid).toEqual([100]);
  });
});
