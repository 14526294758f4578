import { once } from 'node:events';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { memoryStore } from 'rolechart';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { supportAgent } from '../../examples/support/agents.ts';
import { supportApp } from '../../examples/support/app.ts';
import { standIn } from '../../examples/support/stand-in.ts';
import { tempDir } from '../http/served.ts';
import { refundsIn, supportService } from '../http/support-service.ts';
import { deferred, testSystem } from '../support.ts';
import { launchChromium } from './viewer-browser.ts';

/** A folder for pictures of the pages, if they are wanted. */
const { SCREENSHOTS } = process.env;

const browser = await launchChromium();
afterAll(() => browser.close());

async function visit(url) {
  const page = await browser.newPage({ viewport: { width: 640, height: 480 } });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  onTestFinished(() => page.close().then(() => expect(faults).toEqual([])));
  await page.goto(url);
  return Object.assign(page, {
    shoot: (name) => SCREENSHOTS && page.screenshot({ path: join(SCREENSHOTS, `support-${name}.png`) }),
    from: (name) => page.locator(`[data-from="${name}"]`),
    speakers: () => page.locator('#log p').evaluateAll((bubbles) => bubbles.map(({ dataset }) => dataset.from)),
    press: (name) => page.getByRole('button', { name }).click(),
    async say(text) {
      await page.getByLabel('Message').fill(text);
      await page.getByLabel('Message').press('Enter');
    },
  });
}

test('a reply streams, survives a reload in its middle, and can be stopped', async () => {
  let [words, gate] = [0, deferred()];
  const system = testSystem({ store: memoryStore(), model: standIn(async () => ++words === 6 && gate) });
  const { fetch } = supportApp(system, supportAgent(tempDir()), 'staff');
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0 });
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const page = await visit(`http://127.0.0.1:${server.address().port}`);

  await page.say('Where is my <b>parcel</b>?');
  await page.getByText('Thanks for writing. Orders leave our').waitFor();
  await page.reload();
  expect(await page.from('…').textContent()).toBe('Thanks for writing. Orders leave our ');
  await page.shoot('streaming');
  gate.resolve();
  expect(await page.from('Support').textContent()).toMatch(
    /^Thanks for writing. Orders leave our warehouse .* amount.$/,
  );
  expect(await page.from('You').textContent()).toBe('Where is my <b>parcel</b>?');

  [words, gate] = [0, deferred()];
  await page.say('And the other one?');
  await page.from('…').waitFor();
  await page.press('Stop');
  await page.from('Support (stopped)').waitFor();
  expect(await page.speakers()).toEqual(['You', 'Support', 'You', 'Support (stopped)']);
});

test('a refund that staff approve after the server was killed reaches the page that stayed open', async () => {
  const dir = tempDir();
  const { url, port, stop } = await supportService(dir);
  const page = await visit(url);
  await page.say('Hello');
  await page.from('Support').waitFor();
  await page.say('Refund $25 for order 1042');
  await page.getByText('Your refund of $25 is waiting for approval.').waitFor();
  await page.shoot('waiting');
  await stop('SIGKILL');
  await page.getByText('Reconnecting…').waitFor();
  await supportService(dir, port);

  const desk = await visit(`${url}/desk.html#staff`);
  await desk.getByText('$25 to ada, for order 1042').waitFor();
  await desk.shoot('desk');
  await desk.press('Approve');
  await page.from('Billing').waitFor();
  await page.shoot('refunded');
  expect(await page.speakers()).toEqual(['You', 'Support', 'You', 'Billing']);
  expect(await page.locator('#status').textContent()).toBe('');
  expect(refundsIn(dir)).toEqual([{ customer: 'ada', order: '1042', dollars: 25 }]);
});
