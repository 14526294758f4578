import { setImmediate } from 'node:timers/promises';
import { agent, ask, step, team, tool, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { actor, deferred, never, settle } from '../support.ts';
import { clerk, lastSaid, service } from './restarts.ts';

/** An action that does these steps, waits, and does `last`. */
const doing = (done, names, waitName = 'ok') =>
  actor('Worker', async ({ step, wait }) => {
    for (const name of names) await step(name, () => done.push(name));
    if (waitName) await wait(waitName);
    await step('last', () => done.push('last'));
    return 'done';
  });

const chart = (actors, invoke, { id = 'flow', state = 'working' } = {}) =>
  workflow({
    name: 'flow',
    machine: setup({ actors }).createMachine({
      id,
      initial: state,
      states: { [state]: { invoke }, end: { type: 'final' } },
    }),
  });

const numbering = () => {
  const prompts = [];
  const model = scripted(({ messages }) => `reply ${prompts.push(messages.at(-1).content)}`);
  return Object.assign(model, { prompts });
};

describe('14. A resume follows its journal, or stops', () => {
  test.each([
    ['a renamed step', ['a', 'B'], 'ok', 'the journal has the step "b", and the code asked for the step "B" instead'],
    ['a removed step', ['a'], 'ok', 'the journal has the step "b", and the code did not ask for it within 5 s'],
    ['an inserted step', ['a', 'new', 'b'], 'ok', 'asked for the step "new" instead'],
    ['a renamed wait', ['a', 'b'], 'fine', 'the journal has the wait "ok", and the code asked for the wait "fine"'],
    ['a removed wait', ['a', 'b'], null, 'the journal has the wait "ok", and the code asked for the step "last"'],
  ])('%s leaves the run untouched, for the old code to finish', async (_, names, waitName, difference) => {
    const [app, done] = [service(), []];
    await app.begin(doing(done, ['a', 'b']));
    const chat = await app.open(doing(done, names, waitName));
    const before = [await app.journal(), await app.store.get('id')];
    const error = await app.answer(chat, true, { after: 10_000 });
    expect(error).toMatchObject({ code: 'chart_changed', message: expect.stringContaining(difference) });
    expect(error.message).toMatch(/previous.*cancel.*force/);
    expect([await app.journal(), await app.store.get('id')]).toEqual(before);
    await app.answer(await app.open(doing(done, ['a', 'b'])), true);
    expect(done).toEqual(['a', 'b', 'last']);
  });

  test.each([
    ['returns', () => 'done', 'returned without asking'],
    ['throws', () => Promise.reject(new Error('No such table.')), 'No such table.'],
  ])('code that %s without its journal stops the run at once', async (_, run, said) => {
    const app = service();
    await app.begin(doing([], ['a']));
    expect((await app.answer(await app.open(actor('Worker', run)), true)).message).toContain(said);
  });

  test('steps that now come in another order are each given their own result', async () => {
    const [app, done] = [service(), []];
    await app.begin(doing(done, ['a', 'b']));
    expect(await app.answer(await app.open(doing(done, ['b', 'a'])), true, { after: 5000 })).toBe('taken');
    expect(done).toEqual(['a', 'b', 'last']);
  });

  test('code that is at work on its own has no time limit', async () => {
    const app = service();
    let ready = Promise.resolve();
    const slow = actor('Slow', async ({ wait }) => (await ready) ?? wait('ok'));
    await app.begin(slow);
    const chat = await app.open(slow);
    ready = new Promise((resolve) => app.clock.setTimeout(resolve, 60_000));
    expect(await app.answer(chat, 'yes', { after: 60_000 })).toBe('taken');
    expect(await lastSaid(chat)).toBe('yes');
  });

  test('drafts with the time in their prompts are each paid for once, and stay with their branches', async () => {
    const [model, sent] = [numbering(), []];
    const app = service({ model });
    let time = 0;
    const mailer = actor('Mailer', ({ model, wait, step }) =>
      Promise.all(
        ['Ann', 'Bob'].map(async (to) => {
          const draft = await model.text(`${await model.text(`${time++} ${to}`)} at ${time++}`);
          if (await wait(to, { data: draft })) await step('send', () => sent.push([to, draft]));
        }),
      ).then(() => 'sent'),
    );
    const shown = await (await app.begin(mailer)).waiting();
    await app.answer(await app.open(mailer), true, { name: 'Bob' });
    await app.answer(await app.open(mailer), true, { name: 'Ann' });
    expect(sent).toEqual(shown.map(({ name, data }) => [name, data]).reverse());
    expect(model.prompts).toHaveLength(4);
  });

  test('a changed prompt after I/O of its own needs no time when nothing else could be meant', async () => {
    const model = numbering();
    const app = service({ model });
    let time = 0;
    const mailer = actor('Mailer', async ({ model, wait }) => {
      await setImmediate();
      const draft = await model.text(`${time++}`);
      await wait('ok');
      return draft;
    });
    await app.begin(mailer);
    const chat = await app.open(mailer);
    await app.answer(chat, true);
    expect([await lastSaid(chat), model.prompts]).toEqual(['reply 1', ['0']]);
  });

  test('a branch that overtakes another does not get its reply', async () => {
    const model = scripted(({ messages }) => `about ${messages[0].content}`);
    const app = service({ model });
    let fetched = { a: undefined, b: never() };
    const reader = actor('Reader', async ({ model }) =>
      String(await Promise.all(['a', 'b'].map(async (page) => (await fetched[page]) ?? model.text(page)))),
    );
    await app.begin(reader);
    fetched = { a: deferred(), b: deferred() };
    const chat = await app.open(reader);
    for (const page of ['b', 'a']) await settle().then(() => fetched[page].resolve());
    await settle();
    expect(await lastSaid(chat)).toBe('about a,about b');
  });

  test('calls whose prompts have changed are not matched if their number has too', async () => {
    const app = service({ model: numbering() });
    const asking = (...prompts) =>
      actor('Asker', ({ model, wait }) => Promise.all(prompts.map((one) => model.text(one))).then(() => wait('ok')));
    await app.begin(asking('a', 'b'));
    expect((await app.answer(await app.open(asking('A', 'B', 'C')), true, { after: 5000 })).message).toContain(
      'the number, order',
    );
  });

  test('steps of one name in parallel branches keep their own results', async () => {
    const app = service();
    const slow = deferred();
    const worker = actor('Worker', async ({ step, wait }) => {
      const branch = async (name, first) => (await step(name, first)) ?? step('same', () => name);
      const results = await Promise.all([branch('a', () => slow), branch('b', () => slow.resolve(setImmediate()))]);
      await wait('ok');
      return results.join();
    });
    await app.begin(worker);
    const chat = await app.open(worker);
    await app.answer(chat, true);
    expect(await lastSaid(chat)).toBe('a,b');
  });

  test('a child does its work once, however it is asked and whatever it is told', async () => {
    const [app, done] = [service(), []];
    let time = 0;
    const child = actor('Child', ({ step }) => step('work', () => `work ${done.push('work')}`));
    const boss = (how) =>
      actor('Boss', async ({ spawn, wait }) => {
        const helper = spawn(child);
        await helper.tell(`Note ${time++}`);
        const said = await how(helper, `Go ${time++}`);
        await wait('ok');
        return said;
      });
    await app.begin(boss((helper, text) => helper.ask(text)));
    const byStream = async (helper, text) => (await lastValueFrom(helper.stream(text).pipe(toArray())))[0].text;
    const chat = await app.open(boss(byStream));
    await app.answer(chat, true);
    expect([done, await lastSaid(chat)]).toEqual([['work', 'work'], 'work 2']);
  });

  test('code that runs again does not interrupt a later turn of its child', async () => {
    const app = service();
    const child = actor('Child', ({ message, wait }) => (message.content === 'first' ? never() : wait('ok')));
    const boss = actor('Boss', async ({ spawn, step }) => {
      const helper = spawn(child);
      const first = helper.ask('first');
      await step('pause', () => {});
      await helper.interrupt();
      await first;
      return (await helper.ask('second')).content;
    });
    await app.begin(boss);
    const chat = await app.open(boss);
    await app.answer(chat, 'yes');
    expect(await lastSaid(chat)).toBe('yes');
  });

  test.each([
    [{}, { timeoutMs: 50 }],
    [{ timeoutMs: 50 }, {}],
    [{}, { hooks: { tool: (call, next) => next(call) } }],
    [{ hooks: { tool: (call, next, { step }) => step('log', () => {}).then(() => next(call)) } }, {}],
  ])('a change of a tool from %o to %o repeats nothing and keeps its key', async (before, after) => {
    const [app, keys] = [service(), []];
    const run = async (_, { step, wait, key }) => {
      await step('charge', () => keys.push(key));
      await wait('address');
      return key;
    };
    await app.begin(clerk(run, before));
    const chat = await app.open(clerk(run, after));
    expect(await app.answer(chat, 'Oslo')).toBe('taken');
    expect(keys).toEqual([await lastSaid(chat)]);
  });

  test('new instructions, a new tool and a new hook with a step leave an approval as it is', async () => {
    const [app, done] = [service(), []];
    const before = clerk(() => done.push('refund'), { needsApproval: true });
    await app.begin(before);
    const hooks = { tool: (call, next, { step }) => step('log', () => done.push('log')).then(() => next(call)) };
    const refund = tool({
      name: 'refund',
      needsApproval: true,
      input: z.object({ usd: z.number() }),
      run: () => done.push('refund'),
    });
    const tools = [refund, tool({ name: 'other', run() {} })];
    await app.answer(
      await app.open(agent({ name: 'Clerk', instructions: 'New.', model: before.model, tools, hooks })),
      true,
    );
    expect(done).toEqual(['log', 'refund']);
  });

  test('a step in doubt takes the turn that it had asked for with it', async () => {
    const app = service();
    const helper = actor('Helper', ({ message, wait }) => (message.content === 'first' ? wait('ok') : 'second reply'));
    const boss = actor('Boss', ({ message, step }) =>
      step('ask', async ({ ask }) => (await ask(helper, message.content)).content),
    );
    await app.begin(boss, 'first');
    const chat = await app.open(boss);
    await settle();
    expect(app.system.eventsOf('turn.ended')).toMatchObject([
      { role: 'Helper', status: 'cancelled' },
      { error: { code: 'in_doubt' } },
    ]);
    expect([await chat.waiting(), (await chat.ask('second')).content]).toEqual([[], 'second reply']);
  });

  const ordering =
    (done, name) =>
    (_, { step, wait }) =>
      step(name, () => done.push(name)).then(() => wait('address'));

  test.each([
    ['charge', 'Oslo'],
    ['renamed', 'Go'],
  ])('a new hook does its step around a tool that has begun, whose step %s is not run again', async (name, said) => {
    const [app, done] = [service(), []];
    const hooks = { tool: (call, next, { step }) => step('log', () => done.push('log')).then(() => next(call)) };
    await app.begin(clerk(ordering(done, 'charge')));
    const chat = await app.open(clerk(ordering(done, name), { hooks }));
    await app.answer(chat, 'Oslo', { after: name === 'charge' ? 100 : 6000 });
    expect([done, await lastSaid(chat)]).toEqual([['charge', 'log'], said]);
  });

  test('a tool that now hangs before its journal stops the run at its timeout', async () => {
    const app = service();
    await app.begin(clerk(ordering([], 'charge'), { timeoutMs: 100 }));
    const chat = await app.open(clerk(never, { timeoutMs: 100 }));
    expect((await app.answer(chat, 'Oslo', { after: 100 })).message).toContain('given up after 100 ms');
  });

  test('the model hears that a tool which is gone had begun', async () => {
    const app = service();
    const before = clerk(ordering([], 'charge'));
    await app.begin(before);
    const chat = await app.open(agent({ name: 'Clerk', model: before.model }));
    await app.answer(chat, 'Oslo');
    expect(await lastSaid(chat)).toMatch(/no tool named.*part of its work/);
  });

  test('code that waits is told that it was suspended, not cancelled', async () => {
    const [app, codes] = [service(), []];
    await app.begin(
      chart({ a: step((_, { wait }) => wait('ok').catch(({ code }) => codes.push(code))) }, { src: 'a' }),
    );
    await app.restart();
    await settle();
    expect(codes).toEqual(['suspended']);
  });

  test('a step stays paused until the last of its waits is answered', async () => {
    const app = service();
    const payer = actor('Payer', ({ step }) =>
      step('pay', async ({ wait }) => String(await Promise.all([wait('a'), wait('b')]))),
    );
    await app.answer(await app.begin(payer), 1);
    const chat = await app.open(payer);
    await app.answer(chat, 2);
    expect(await lastSaid(chat)).toBe('1,2');
  });

  test('a step that has run past its wait is not run again, until a person has settled it', async () => {
    const [app, paid] = [service(), []];
    let limit = 20;
    const payer = actor('Payer', ({ step }) =>
      step('pay', async ({ wait }) => String((limit > 45 || (await wait('ok'))) && paid.push(45))),
    );
    await app.begin(payer);
    limit = 100;
    expect((await app.answer(await app.open(payer), false)).message).toContain('returned without');
    expect((await app.answer(await app.open(payer), false)).message).toContain('settled');
    await app.system.settle('id', { result: 'paid' });
    const chat = await app.open(payer);
    await settle();
    expect([paid, await chat.waiting(), await lastSaid(chat)]).toEqual([[45], [], 'paid']);
  });
});

describe("a workflow's chart", () => {
  const approve = (done) => step((_, { step, wait }) => step('mail', () => done.push('mail')).then(() => wait('ok')));
  const last = { src: 'approve', onDone: 'end' };

  test.each([
    ['its machine id', (done) => chart({ approve: approve(done) }, last, { id: 'other' }), 'no id of its own'],
    ['the id of an invoke', (done) => chart({ approve: approve(done) }, { ...last, id: 'approve' }), 'does not invoke'],
    ['a state', (done) => chart({ approve: approve(done) }, last, { state: 'busy' }), 'now leads to "busy"'],
    [
      'the place of an invoke',
      (done) =>
        chart({ approve: approve(done), audit: fromPromise(async () => done.push('audit')) }, [{ src: 'audit' }, last]),
      'its place in its state',
    ],
  ])('stops after a change of %s', async (_, next, difference) => {
    const [app, done] = [service(), []];
    await app.begin(chart({ approve: approve(done) }, last));
    const run = await app.open(next(done));
    expect((await app.answer(run, true)).message).toContain(difference);
    expect([done, (await app.system.get('id')).status]).toEqual([['mail'], 'active']);
  });

  test('stops when the role that it asks is renamed', async () => {
    const [app, done] = [service(), []];
    const asking = (name) =>
      chart({ ask: ask({ ...doing(done, ['a']), name }) }, { src: 'ask', input: 'Go', onDone: 'end' });
    await app.begin(asking('Boss'));
    expect((await app.answer(await app.open(asking('Manager')), true, { after: 5000 })).message).toContain(
      'the ask of Manager instead',
    );
    expect(done).toEqual(['a']);
  });

  const writer = actor('Writer', () => ({ content: 'draft', cause: 'Draft' }), { on: ['Request'] });
  const critic = (name, on = ['Draft']) => actor(name, ({ wait }) => wait('ok'), { on });

  test.each([
    [[critic('Editor')], 'the role Critic was in its hubs'],
    [[critic('Critic'), critic('Lawyer')], 'the role Lawyer is new'],
    [[critic('Critic'), critic('Printer', ['Act'])], undefined],
  ])('a team stops if a role would not do its part: %#', async (roles, difference) => {
    const app = service();
    await app.begin(team({ name: 'news', roles: [writer, critic('Critic')] }));
    const outcome = await app.answer(await app.open(team({ name: 'news', roles: [writer, ...roles] })), 'fine');
    expect(outcome.message ?? outcome).toContain(difference ?? 'taken');
  });
});
