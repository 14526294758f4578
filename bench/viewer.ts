// The processor time that Chromium's page takes to open a stored conversation, and to jump to any event of it.
import { createSystem, memoryStore, role } from '../src/index.ts';
import { viewRun } from '../src/inspect/index.ts';
import { scripted } from '../src/testing/scripted.ts';
import { launchChromium } from '../test/browser/viewer-browser.ts';

const JUMPS = 50;
const definition = role({
  name: 'Alice',
  actions: { Answer: { on: [], run: ({ model, message }) => model.text(message.content) } },
});

const browser = await launchChromium();

async function measure(wanted: number): Promise<{ events: number; openMs: number; jumpMs: number }> {
  const store = memoryStore();
  const system = createSystem({ store, model: scripted(() => 'An answer of a few lines. '.repeat(10)) });
  let events = 0;
  system.events$.subscribe(({ cursor }) => cursor && events++);
  const chat = system.open(definition, 'chat');
  while (events < wanted) await chat.ask(`Question ${events}`);
  await system.stop();

  const viewer = await viewRun(store, 'chat', { definition });
  const page = await browser.newPage({ viewport: { width: 1500, height: 950 } });
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const busyMs = async (): Promise<number> => {
    const { metrics } = await session.send('Performance.getMetrics');
    return 1000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN);
  };
  await page.goto(viewer.url);
  await page.waitForSelector('.box.lit', { timeout: 120_000 });
  const openMs = await busyMs();
  await page.evaluate(`(async () => {
    const slider = document.getElementById('position');
    for (let jump = 1; jump <= ${JUMPS}; jump++) {
      slider.value = slider.max * ((jump * 0.618) % 1);
      slider.dispatchEvent(new Event('input'));
      await new Promise(requestAnimationFrame);
    }
  })()`);
  const jumpMs = ((await busyMs()) - openMs) / JUMPS;
  await Promise.all([page.close(), viewer.close()]);
  return { events, openMs, jumpMs };
}

const small = await measure(1000);
const withRatio = (ms: number, base: number): string => `${ms.toFixed(0)} ms (${(ms / base).toFixed(1)}×)`;
console.table(
  [small, await measure(10_000), await measure(90_000)].map(({ events, openMs, jumpMs }) => ({
    events,
    open: withRatio(openMs, small.openMs),
    jump: withRatio(jumpMs, small.jumpMs),
  })),
);
await browser.close();
