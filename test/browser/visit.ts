import { afterAll, expect, onTestFinished, vi } from 'vitest';
import { eventually, opened } from '../inspect/support.ts';
import { launchChromium } from './viewer-browser.ts';

const browser = await launchChromium();
afterAll(() => browser.close());

export const LIT = '.box.lit > text:first-of-type';

export async function newPage(options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  onTestFinished(() => page.close());
  const shows = (selector, texts) =>
    eventually(async () => expect(await page.locator(selector).allTextContents()).toEqual(texts));
  const press = (name, role = 'button') => page.getByRole(role, { name, exact: typeof name === 'string' }).click();
  return Object.assign(page, { shows, press });
}

/** The test fails if the page logs an error, which it does for a breach of its policy, or asks another origin. */
export async function visit(starting, hash = '', options = {}) {
  const [served, page, faults] = [await opened(starting), await newPage(options), []];
  page.on('pageerror', (error) => faults.push(error));
  // A request may be under way when a test closes the server.
  const close = vi.spyOn(served, 'close');
  const isCutOff = (text) => close.mock.calls.length > 0 && text.includes('net::ERR_');
  page.on(
    'console',
    (message) => message.type() === 'error' && !isCutOff(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(served.url) || faults.push(request.url()));
  onTestFinished(() => expect(faults).toEqual([]));
  await page.goto(served.url + hash);
  return Object.assign(page, { served });
}
