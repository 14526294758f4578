// Makes docs/viewer.png: npx tsx test/browser/viewer-screenshot.ts
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createSystem } from 'rolechart';
import { startViewer } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { launchChromium } from './viewer-browser.ts';

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1700, height: 1150 }, deviceScaleFactor: 1.2 });

/** The demo's replies at a pace that can be seen. The one for src/cli.js stops in the middle. */
async function call(request, options) {
  const reply = await demoModel.call(request, { ...options, onText() {} });
  for (const [index, piece] of (reply.text.match(/.{1,20}/gs) ?? []).entries()) {
    options.onText(piece);
    await setTimeout(request.label.file === 'src/cli.js' && index === 11 ? 600_000 : 80, null, options);
  }
  return reply;
}

const dir = await mkdtemp(join(tmpdir(), 'rolechart-demo-'));
const system = createSystem({ model: { name: demoModel.name, call } });
const viewer = await startViewer(system);
await page.goto(viewer.url);
system.start(softwareTeam({ runTests: true }), { job: 'build', dir, request: demoRequest }, { id: '3f2a9c41d7' });
await page.locator('.streaming', { hasText: /WriteCode src\/cli\.js.{240}/s }).waitFor({ timeout: 120_000 });
await page.locator('.actor', { hasText: 'src/cli.js' }).click();
await page.getByRole('button', { name: 'Fit' }).click();
await page.mouse.move(0, 0);
await page.screenshot({ path: fileURLToPath(new URL('../../docs/viewer.png', import.meta.url)) });
await Promise.all([browser.close(), system.stop(), viewer.close()]);
await rm(dir, { recursive: true });
