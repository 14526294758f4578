import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { LIT, visit } from './visit.ts';

const module = fileURLToPath(new URL('../inspect/fixtures/order.ts', import.meta.url));

test('check --view marks what no schedule took, and steps through a problem on the chart', async () => {
  const command = rolechart(['check', module, '--faults', 'error', '--json', '--view']);
  const [, url] = await command.said(/Viewer: (\S+)\n/);
  const page = await visit({ url, close() {} });
  await page.shows('.checked .pill', ['failed', 'stuck']);
  await page.shows('.coverage li', ['✕ quoting → free (quote is done, if isFree)']);
  await page.shows('.chart text.fill-untaken', ['✕ done [isFree]']);
  expect(await page.locator('.chart .stroke-untaken').count()).toBe(1);

  await page.click('.problem');
  await page.shows(LIT, ['unpaid']);
  await page.shows('.chart text.fill-untaken', ['✕ done [isFree]']);
  const lines = await page.locator('#trace button').allTextContents();
  await page.press('the workflow is in quoting');
  await page.shows(LIT, ['quoting']);
  await page.keyboard.press('ArrowRight');
  await page.shows('#trace [aria-current="true"]', [lines[lines.indexOf('the workflow is in quoting') + 1]]);
  await page.click('#latest');
  await page.click('.row.model');
  await page.shows('.prompted p', [expect.stringContaining('Quote a price.'), 'How much?']);

  await page.close();
  command.child.kill('SIGINT');
  const { code, stdout } = await command;
  expect([code, JSON.parse(stdout).checks[0].problems[0].trace.map((line) => line.trim())]).toEqual([1, lines]);
});
