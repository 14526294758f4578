import { agent, memoryStore, tool } from 'rolechart';
import { startViewer, viewRun } from 'rolechart/inspect';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { asking, eventually } from '../inspect/support.ts';
import { actor, manualClock, testSystem } from '../support.ts';
import { visit } from './visit.ts';

const payer = (run) =>
  agent({
    name: 'Payer',
    tools: [
      tool({ name: 'pay', description: 'Pays.', input: z.object({ cents: z.number() }), needsApproval: true, run }),
    ],
  });

/** Calls the tool once for each amount, and then repeats its last result. */
const paying = (...amounts) =>
  scripted(({ messages }) => {
    const cents = amounts[messages.filter(({ role }) => role === 'tool').length];
    return cents ? { toolCalls: [{ name: 'pay', arguments: { cents } }] } : messages.at(-1).content;
  });

const suspended = (system) => eventually(() => expect(system.eventsOf('run.suspended')).not.toEqual([]));

test.each([
  ['result', () => 'Paid.', [], 'Paid.'],
  ['error', () => Promise.reject(new Error('No funds.')), ['failed'], 'Error: No funds.'],
])(
  'a tool that is approved after its run was suspended shows its %s, in the same turn',
  async (_, run, marks, text) => {
    const store = memoryStore();
    const system = testSystem({ store, model: paying(5) });
    const page = await visit(startViewer(system));
    const reply = system.open(payer(run), 'c1').ask('Pay.');
    await suspended(system);
    await page.shows('#run-status, .row .pill', Array(4).fill('waiting'));
    await page.shows('.line.wait p', [expect.stringContaining('"cents": 5')]);
    const stored = await visit(viewRun(store, 'c1'));
    await stored.shows('.line.wait small', [expect.stringContaining('rolechart answer')]);
    await page.press('Approve');
    await reply;
    for (const each of [page, stored]) {
      await each.shows('#run-status, .answer p', ['idle', 'true']);
      await each.shows('.row em', ['turn', 'model', 'tool', 'wait', 'model']);
      await each.shows('.row .pill', marks);
      await each.click('.row.tool');
      await each.shows('.part:last-child p', [text]);
    }
  },
);

test('a wait from before a restart is shown with its past, and refused with a reason', async () => {
  const [store, paid] = [memoryStore(), []];
  const desk = asking(payer(({ cents }) => paid.push(cents)));
  const before = testSystem({ store, model: paying(5) });
  before.start(desk, 'Pay.', { id: 'r1' });
  await eventually(() => expect(before.eventsOf('wait.opened')).toHaveLength(1));
  await before.stop();
  const system = testSystem({ store, model: paying(5) });
  await system.recover([desk]);
  const page = await visit(startViewer(system));
  await page.click('td a');
  await page.fill('textarea', 'Too much');
  await page.keyboard.press('ArrowLeft');
  await page.press('Refuse');
  await page.shows('#run-status, .row .pill, #errors', ['done', 'refused']);
  await page.shows('.message p', ['Pay.', expect.stringContaining('They said: Too much')]);
  expect(paid).toEqual([]);
});

test('a double click approves one call, and not the next', async () => {
  const [system, paid] = [testSystem({ model: paying(5, 6) }), []];
  const page = await visit(startViewer(system));
  system
    .spawn(payer(({ cents }) => paid.push(cents)))
    .ask('Pay.')
    .catch(() => {});
  for (const [clickCount, cents] of [
    [1, 5],
    [2, 6],
  ]) {
    await page.hover(`.waiting:has-text('"cents": ${cents}') .primary:enabled`);
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
  }
  await page.press('Refuse');
  await page.shows('.answer p', ['true', 'false']);
  expect(paid).toEqual([5]);
});

test('each kind of answer has its form, and one that does not fit says why and can be mended', async () => {
  const system = testSystem();
  const page = await visit(startViewer(system));
  const alice = actor('Alice', async ({ wait }) => ({
    content: 'Noted.',
    data: [
      await wait('size', { schema: z.enum(['small', 'large']) }),
      await wait('name', { schema: z.string(), data: { question: 'Under which name?' } }),
      await wait('order', { schema: z.object({ count: z.int().min(1) }) }),
    ],
  }));
  const reply = system.spawn(alice).ask('Go');
  await page.press('large');
  await page.shows('.line.waiting p', ['Under which name?']);
  await page.fill('textarea', '42');
  await page.press('Send');
  await page.fill('textarea[placeholder*="count"]', '{ "count": 0 }');
  await page.press('Send');
  await page.shows('.refusal', [expect.stringContaining('count')]);
  await page.fill('textarea', '{ "count": 2 }');
  await page.press('Send');
  expect((await reply).data).toEqual(['large', '42', { count: 2 }]);
});

test('a turn that waits in a suspended run can be interrupted, and nothing can once the system has stopped', async () => {
  const system = testSystem({ store: memoryStore(), model: paying(5) });
  const page = await visit(startViewer(system));
  const chat = system.open(
    payer(() => 'Paid.'),
    'c1',
  );
  const reply = chat.ask('Pay.');
  await suspended(system);
  await page.click('#interrupt');
  expect((await reply).interrupted).toBe(true);
  await page.shows('.answer small', [expect.stringContaining('Closed with no answer')]);
  await system
    .open(
      actor('Bob', ({ wait }) => wait('go')),
      'c2',
    )
    .tell('Wait.');
  await page.goto(`${page.served.url}#run=c2`);
  await page.waitForSelector('textarea');
  await system.stop();
  await page.waitForSelector('#interrupt:disabled');
  await page.shows('#run-status, textarea', ['waiting']);
});

test('a wait with a timeout says until when it is open, and that it got no answer', async () => {
  const clock = manualClock(new Date(2026, 0, 1, 12).getTime());
  const system = testSystem({ clock });
  const page = await visit(startViewer(system));
  const alice = actor('Alice', ({ wait }) => wait('go', { timeoutMs: 60_000 }).catch(() => 'Too late.'));
  system.spawn(alice).tell('Go');
  await page.shows('.line.wait small', ['Open until 2026-01-01 12:01:00. ']);
  await clock.advance(60_000);
  await page.shows('.line.wait small, textarea', ['Closed with no answer after 1 m 0 s']);
});
