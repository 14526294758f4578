import { once } from 'node:events';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { ModelError, memoryStore } from 'rolechart';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { supportAgent } from '../../examples/support/agents.ts';
import { supportApp } from '../../examples/support/app.ts';
import { pay, standIn } from '../../examples/support/stand-in.ts';
import { eventually } from '../http/chat/clients.ts';
import { clientOf, tempDir } from '../http/served.ts';
import { supportService } from '../http/support-service.ts';
import { deferred, manualClock, testSystem } from '../support.ts';
import { launchChromium } from './viewer-browser.ts';

/** A folder for pictures of the pages, if they are wanted. */
const { SCREENSHOTS } = process.env;
const GREETING = expect.stringMatching(/^Support: Thanks for writing\. .* amount\.$/);
const WAITING = 'Billing: Your refund is waiting for approval.';

const browser = await launchChromium();
afterAll(() => browser.close());

/** Opens tabs of one browser, which share its cookies and storage. */
async function tabsOf(url) {
  const context = await browser.newContext({ viewport: { width: 640, height: 480 }, baseURL: url });
  const faults = [];
  onTestFinished(() => context.close().then(() => expect(faults).toEqual([])));
  return async (path = '/', prepare = undefined) => {
    const page = await context.newPage();
    page.on('pageerror', (error) => faults.push(error));
    await prepare?.(page);
    await page.goto(path);
    const button = (name) => page.getByRole('button', { name });
    const lines = () =>
      page
        .locator('article')
        .evaluateAll((all) =>
          all.map(({ children: [from, text, note] }) => `${from.textContent}: ${text.textContent}${note.textContent}`),
        );
    return Object.assign(page, {
      button,
      box: page.getByLabel('Message'),
      shoot: (name) => SCREENSHOTS && page.screenshot({ path: join(SCREENSHOTS, `support-${name}.png`) }),
      shows: (...expected) => eventually(async () => expect(await lines()).toEqual(expected)),
      rows: (...expected) =>
        eventually(async () => expect(await page.locator('output').allTextContents()).toEqual(expected)),
      async say(text) {
        await page.getByLabel('Message').fill(text);
        await page.getByLabel('Message').press('Enter');
      },
    });
  };
}

/** The example in this process. `pause` comes before each word of a reply. */
async function shop({ pause = async () => {}, ...options } = {}) {
  const paid = [];
  const system = testSystem({ store: memoryStore(), model: standIn(pause), ...options });
  const { fetch } = supportApp(
    system,
    supportAgent((refund, key) => (refund.dollars > 1000 ? pay(refund, key) : paid.push(refund))),
    'staff',
  );
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0 });
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const write = (user, content) =>
    clientOf(url).as(user).post('/api/roles/Support/conversations/chat/messages?wait=true', { content });
  return { system, write, open: await tabsOf(url), paid };
}

/** Lets a reply get so many words further. */
function throttle() {
  let [left, gate] = [0, deferred()];
  const pause = async () => {
    while (left === 0) await gate;
    left--;
  };
  const allow = (words) => {
    left += words;
    gate.resolve();
    gate = deferred();
  };
  return { pause, allow };
}

/** Two clicks at one place, with time between them for the page to change. */
async function clickTwice(page, button, between) {
  const { x, y, width, height } = await button.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
  await between();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

const OPEN = expect.stringMatching(/^Waiting/);

test('a reply streams, survives a reload in its middle, and text stays text', async () => {
  const { pause, allow } = throttle();
  const page = await (await shop({ pause })).open();
  await page.say('Where is my <b>parcel</b>?');
  allow(3);
  await page.shows('You: Where is my <b>parcel</b>?', 'Support: Thanks for writing. ');
  await page.reload();
  await page.shows('You: Where is my <b>parcel</b>?', 'Support: Thanks for writing. ');
  await page.shoot('streaming');
  allow(99);
  await page.shows('You: Where is my <b>parcel</b>?', GREETING);
});

test('a double click on Approve pays one refund of two', async () => {
  const { open, write, paid } = await shop();
  await write('ada', 'Refund $25 for order 1');
  await write('bob', 'Refund $30 for order 2');
  const desk = await open('/?desk#staff');
  await desk.rows(OPEN, OPEN);
  await clickTwice(desk, desk.button('Approve').first(), () => desk.getByText('1 waiting').waitFor());
  await desk.waitForResponse('/api/waits');
  await desk.rows('Paid.', OPEN);
  await desk.shoot('desk');
  expect(paid).toEqual([{ customer: 'ada', order: '1', dollars: 25 }]);
});

test('two customers in two tabs stay apart, and one may be José', async () => {
  const { open, paid } = await shop();
  const [jose, bob] = [await open('/?as=José'), await open('/?as=bob')];
  await jose.say('Refund $25 for order 1');
  await bob.say('Hello');
  await (await open('/?desk#staff')).button('Approve').click();
  await jose.shows('You: Refund $25 for order 1', 'Billing: Refunded $25 for order 1.');
  await bob.shows('You: Hello', GREETING);
  expect(paid).toEqual([{ customer: 'José', order: '1', dollars: 25 }]);
});

test('a refund stays on the desk when 100 more chats are opened, and so do theirs', async () => {
  const { open, write } = await shop();
  await write('ada', 'Refund $25 for order 1');
  for (let chat = 0; chat < 101; chat++) await write(`c${chat}`, 'Refund $1 for order 2');
  const desk = await open('/?desk#staff');
  await desk.getByText('102 waiting').waitFor();
  expect(await desk.locator('fieldset').first().textContent()).toContain('$25 to ada');
});

test('staff are told when another desk was first, and when the payment fails', async () => {
  const { open, write, paid } = await shop();
  await write('ada', 'Refund $25 for order 1');
  await write('bob', 'Refund $5000 for order 2');
  const [first, late] = [await open('/?desk#staff'), await open('/?desk#staff')];
  await late.rows(OPEN, OPEN);
  // Its next look at the list comes too late.
  await late.route('/api/waits', () => {});
  await first.button('Approve').first().click();
  await first.rows('Paid.', OPEN);
  await late.button('Decline').first().click();
  await late.button('Approve').last().click();
  await late.rows('Failed: "approval" already has another answer.', 'Not paid: The limit is $1000.');
  await late.shoot('told');
  await first.rows('Paid.', 'Decided elsewhere, or expired.');
  expect(paid).toHaveLength(1);
});

test('a refund that nobody decides expires after a day, and frees the message behind it', async () => {
  const clock = manualClock();
  const { open, paid } = await shop({ clock });
  const [page, desk] = [await open(), await open('/?desk#staff')];
  await page.say('Refund $25 for order 1');
  await page.say('Hello?');
  await page.getByText('This will be answered').waitFor();
  await desk.rows(OPEN);
  await clock.advance(24 * 3_600_000);
  const next = expect.stringMatching(/^Billing: Thanks.*amount\.$/);
  await page.shows('You: Refund $25 for order 1', 'Billing: Sorry, no refund was made.', 'You: Hello?', next);
  await desk.rows('Decided elsewhere, or expired.');
  await page.shoot('expired');
  expect(paid).toEqual([]);
});

test('messages written while the server is down are pending, outlast a reload, and go in order', async () => {
  const dir = tempDir();
  const { url, port, stop } = await supportService(dir);
  const page = await (await tabsOf(url))();
  await page.say('zero');
  await page.shows('You: zero', GREETING);
  await page.waitForFunction(() => sessionStorage.getItem('ada') === '[]');
  await stop('SIGTERM');
  const texts = ['one', 'two', 'three'];
  for (const text of texts) await page.say(text);
  const pending = texts.map((text) => `You: ${text}Waiting to be sent…`);
  await page.shows('You: zero', GREETING, ...pending);
  await page.getByRole('alert').getByText('The server cannot be reached.').waitFor();
  await page.shoot('down');
  await page.route('/api/**', (route) => route.abort());
  await supportService(dir, port);
  await page.reload();
  await page.shows(...pending);
  await page.unroute('/api/**');
  await page.shows(...['zero', ...texts].flatMap((text) => [`You: ${text}`, GREETING]));
});

test('a double click on Send sends once and stops nothing, and one on Stop sends nothing and stops once', async () => {
  const { pause, allow } = throttle();
  const { open, system } = await shop({ pause });
  const page = await open();
  await page.box.fill('Hello');
  allow(1);
  await clickTwice(page, page.button('Send'), () => page.shows('You: Hello', 'Support: Thanks '));
  allow(1);
  await page.shows('You: Hello', 'Support: Thanks for ');
  await page.say('Next');
  await page.box.fill('A draft');
  const stopped = ['You: Hello', 'Support: Thanks for Stopped.', 'You: Next'];
  await clickTwice(page, page.button('Stop'), () => page.shows(...stopped, 'Support: '));
  allow(99);
  await page.shows(...stopped, GREETING);
  expect([await page.box.inputValue(), system.eventsOf('turn.queued').length]).toEqual(['A draft', 2]);
});

test('a first request that fails is an error and is tried again, and a refused message keeps its text', async () => {
  const { open } = await shop();
  const page = await open('/', (page) => page.route('/api/**', (route) => route.fulfill({ status: 502 })));
  await page.getByRole('alert').getByText('Trying again…').waitFor();
  await page.say('Hello');
  await page.unroute('/api/**');
  await page.shows('You: Hello', GREETING);
  expect(await page.getByRole('alert').textContent()).toBe('');

  await page.route('/api/roles/Support/chat', (route) => {
    const body = route.request().postDataJSON();
    body.messages.at(-1).parts[0].text = 'x'.repeat(2 ** 20);
    return route.continue({ postData: JSON.stringify(body) });
  });
  await page.say('Too long');
  await page.getByRole('alert').getByText('Not sent: A message may have').waitFor();
  await page.shows('You: Hello', GREETING);
  await page.shoot('refused');
  await page.unroute('/api/roles/Support/chat');
  await page.button('Send').dblclick();
  await page.shows('You: Hello', GREETING, 'You: Too long', GREETING);
});

test('a reply that fails says so, and its message can be written again', async () => {
  let calls = 0;
  const pause = async () => calls++ === 0 && Promise.reject(new ModelError('server', 'Down.'));
  const page = await (await shop({ pause })).open();
  await page.say('Hello');
  await page.button('Write again').click();
  await page.button('Send').click();
  await page.shows('You: Hello', 'Support: The model gave no usable answer (server).', 'You: Hello', GREETING);
});

test('pasted lines are kept, and the log follows a reply only while it is at the end', async () => {
  const { pause, allow } = throttle();
  const page = await (await shop({ pause })).open();
  // So narrow that the reply grows by some lines.
  await page.setViewportSize({ width: 260, height: 480 });
  const text = Array.from({ length: 40 }, (_, line) => `line ${line}`).join('\n');
  await page.box.focus();
  await page.keyboard.insertText(text);
  await page.keyboard.press('Enter');
  allow(1);
  await page.shows(`You: ${text}`, 'Support: Thanks ');
  const [log, first, last] = [page.getByRole('log'), page.locator('article').first(), page.locator('article').last()];
  const bottomOf = async (locator) => locator.boundingBox().then(({ y, height }) => Math.round(y + height));
  expect((await first.boundingBox()).height).toBeGreaterThan(40 * 12);
  expect(await bottomOf(last)).toBeLessThanOrEqual(await bottomOf(log));
  const [atEnd, { height }] = [await bottomOf(first), await last.boundingBox()];
  await log.evaluate((element) => element.scrollBy(0, -200));
  await eventually(async () => expect(await bottomOf(first)).toBe(atEnd + 200));
  allow(99);
  await page.shows(`You: ${text}`, GREETING);
  expect((await last.boundingBox()).height).toBeGreaterThan(height);
  expect(await bottomOf(first)).toBe(atEnd + 200);
});

test('a message written while a refund waits is held, and both are answered after a kill', async () => {
  const dir = tempDir();
  const { url, port, stop } = await supportService(dir);
  const open = await tabsOf(url);
  const page = await open();
  await page.say('Refund $25 for order 1042');
  await page.shows('You: Refund $25 for order 1042', WAITING);
  await page.say('Hello?');
  const held = 'Support: This will be answered once your refund has been decided.';
  await page.shows('You: Refund $25 for order 1042', WAITING, 'You: Hello?', held);
  await page.shoot('held');
  await stop('SIGKILL');
  await page.getByRole('alert').getByText('Trying again…').waitFor();
  const again = await supportService(dir, port);
  await (await open('/?desk#staff')).button('Approve').click();
  const paid = 'Billing: Refunded $25 for order 1042.';
  await page.shows(
    'You: Refund $25 for order 1042',
    paid,
    'You: Hello?',
    expect.stringMatching(/^Billing: Thanks.*amount\.$/),
  );
  expect(again.paid).toEqual([{ customer: 'ada', order: '1042', dollars: 25 }]);
});
