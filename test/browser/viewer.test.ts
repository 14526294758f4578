import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { memoryStore, team } from 'rolechart';
import { startInspector, startViewer, viewRun } from 'rolechart/inspect';
import { scripted } from 'rolechart/testing';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import {
  AWKWARD,
  asking,
  critic,
  eventually,
  forecast,
  forecaster,
  opened,
  socketUrl,
  writer,
} from '../inspect/support.ts';
import { actor, deferred, echo, manualClock, never, testSystem } from '../support.ts';
import { launchChromium } from './viewer-browser.ts';

const browser = await launchChromium();
afterAll(() => browser.close());

async function newPage() {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  onTestFinished(() => page.close());
  const shows = (selector, texts) =>
    eventually(async () => expect(await page.locator(selector).allTextContents()).toEqual(texts));
  return Object.assign(page, { shows });
}

/** The test fails if the page logs an error, which it does for a breach of its policy, or asks another origin. */
async function visit(starting) {
  const [served, page, faults] = [await opened(starting), await newPage(), []];
  page.on('pageerror', (error) => faults.push(error));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(served.url) || faults.push(request.url()));
  onTestFinished(() => expect(faults).toEqual([]));
  await page.goto(served.url);
  return Object.assign(page, { served });
}

/** A page of another origin. */
async function otherSite(html) {
  const server = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

const LIT = '.box.lit > text:first-of-type';

test('a reply streams in beside its lit state, and the button interrupts it', async () => {
  const more = deferred();
  const model = scripted(async (_, { stream }) => {
    stream('Once upon');
    stream(await more);
    return never();
  });
  const system = testSystem({ model });
  const page = await visit(startViewer(system));
  await page.shows('#chart', ['Nothing has happened yet.']);
  system.spawn(echo('Bob'));
  const reply = system.spawn(forecaster()).ask('A story?');
  await page.shows('.streaming p', ['Once upon']);
  more.resolve(' a time');
  await page.shows('.streaming p', ['Once upon a time']);
  await page.shows(LIT, ['thinking']);
  await page.shows('.actor.role', ['Bobidle', 'Alicethinking']);

  await page.click('.actor:has-text("Bob")');
  await page.shows(LIT, ['idle']);
  expect(await page.isDisabled('#interrupt')).toBe(true);
  await page.check('#follow');
  await page.getByRole('button', { name: 'Interrupt Alice' }).click();
  expect(await reply).toMatchObject({ content: 'Once upon a time', interrupted: true });
  await page.shows('.message p, .message .pill', ['A story?', 'Once upon a time', 'interrupted']);
  await page.shows(LIT, ['idle']);
  await page.served.close();
  await page.shows('#notice', ['Rolechart has stopped. This is the last that it sent.']);
});

test('the timeline has each turn, model call and tool call, with its tokens and details', async () => {
  const system = testSystem({ model: scripted(forecast), clock: manualClock() });
  const page = await visit(startViewer(system));
  await system.start(asking(forecaster((_, { step }) => step('look', () => 'private rain'))), 'Rain?').result;
  await page.shows('#run-status', ['done']);
  await page.shows('#rows em', ['turn', 'model', 'tool', 'model']);
  await page.shows('#rows .row > :is(:nth-child(2), :nth-child(3))', ['1,230', '11', '1,200', '7', '', '', '30', '4']);
  await page.check('#steps');
  await page.shows('#rows em', ['turn', 'model', 'tool', 'step', 'model']);
  await page.click('.row.tool');
  expect(await page.textContent('#details')).toMatch(/weather.*private Oslo.*private rain/s);
});

test('what a model or a user wrote stays text, wherever it is shown', async () => {
  const system = testSystem({ model: scripted([AWKWARD.repeat(30)]) });
  const page = await visit(startViewer(system));
  const odd = actor(AWKWARD, ({ model }) => model.text('x'), { on: [AWKWARD] });
  await system.start(asking(odd, AWKWARD), { content: AWKWARD, cause: AWKWARD }).result;
  await page.click('.message .link');
  await page.shows('.message p', [AWKWARD, AWKWARD.repeat(30)]);
  await page.shows('.actor b', [AWKWARD, AWKWARD]);
  await page.shows(LIT, ['idle']);
  await page.click('.row.turn');
  expect(await page.textContent('#chart')).toContain('<img');
  expect(await page.locator('img').count()).toBe(1);
});

test('a stored run is stepped through, back and forth', async () => {
  const [store, definition] = [memoryStore(), team({ name: 'newsroom', roles: [writer, critic] })];
  const system = testSystem({ store });
  await system.start(definition, 'Owls', { id: 'r1' }).result;
  const page = await visit(viewRun(store, 'r1', { definition }));
  await page.shows('.message p', ['Owls', 'a private draft', 'a private verdict']);
  expect(await page.isHidden('#interrupt')).toBe(true);
  const acting = system.events.findIndex(({ role, state }) => role === 'Writer' && state?.acting);
  await page.fill('#position', String(acting));
  await page.shows(LIT, ['Act']);
  await page.shows('#run-status, #chart-title, .message p', ['running', 'Writer', 'Owls']);
  await page.click('#back');
  await page.shows(LIT, ['idle']);
  await page.keyboard.press('ArrowRight');
  await page.shows('#caption', ['Writer · state · acting › Act']);
  await page.click('#play');
  await page.shows('#run-status, #play', ['done', 'Play']);
});

test('with over 10,000 events the page holds only what is in sight, and all can be reached', async () => {
  const system = testSystem();
  const viewer = await startViewer(system);
  const alice = system.spawn(echo('Alice'));
  for (let turn = 1; turn <= 1500; turn++) await alice.ask(`question ${turn}`);
  const page = await visit(viewer);
  const count = system.events.length.toLocaleString('en-US');
  expect(system.events.length).toBeGreaterThan(10_000);
  await page.shows('#count', [`${count} / ${count}`]);
  await page.shows('.message:last-child p', ['Alice: question 1500']);
  expect(await page.locator('*').count()).toBeLessThan(1000);
  await page.click('#earlier');
  await page.shows('.message:first-child p', ['question 1441']);
  await page.locator('#timeline').evaluate((list) => list.scrollTo(0, 0));
  await eventually(async () =>
    expect(await page.locator('#rows').evaluate(({ style }) => style.paddingTop)).toBe('0px'),
  );
  await page.click('#rows .row:first-child');
  await page.shows('#details dd:last-child', ['Alice: question 1']);
});

test('a page of another origin can neither read the viewer nor open its socket, though it knows the URL', async () => {
  const [viewer, page] = [await opened(startViewer(testSystem())), await newPage()];
  await page.goto(await otherSite('<p>Another site</p>'));
  const outcomes = await page.evaluate(
    ([url, socket]) =>
      Promise.all([
        fetch(url, { mode: 'no-cors' }).then(
          () => 'read',
          () => 'refused',
        ),
        new Promise((resolve) =>
          Object.assign(new WebSocket(socket), { onopen: () => resolve('open'), onerror: () => resolve('refused') }),
        ),
      ]),
    [viewer.url, socketUrl(viewer)],
  );
  expect(outcomes).toEqual(['refused', 'refused']);
});

test("the bridge gives every actor to a stand-in for Stately's page, and again when that reloads", async () => {
  // As the package's createBrowserReceiver does.
  const url = await otherSite(`<body><script>
    addEventListener('message', ({ data }) => data._version && data.name && document.body.append(data.name, ' '));
    parent.postMessage({ type: '@statelyai.connected' }, '*');
  </script>`);
  const inspector = await opened(startInspector({ url }));
  await testSystem({ inspect: inspector.inspect }).spawn(echo('Alice')).ask('x');
  const page = await newPage();
  await page.goto(inspector.url);
  const body = page.frameLocator('iframe').locator('body');
  const hasAll = () => eventually(async () => expect(await body.innerText()).toBe('system children Alice Act'));
  await hasAll();
  expect(await body.evaluate(() => document.referrer)).toBe('');
  await page.frames()[1].goto(url);
  await hasAll();
});

test('in no picture does a text overlap another, leave its box, or lie on a line that is not its own', async () => {
  const folder = new URL('../../visualizations/', import.meta.url);
  const page = await newPage();
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.svg'))) {
    await page.goto(`data:image/svg+xml,${encodeURIComponent(readFileSync(new URL(file, folder), 'utf8'))}`);
    const faults = await page.evaluate(() => {
      const texts = [...document.querySelectorAll('text')].map((node) => ({ node, box: node.getBBox() }));
      const holds = (box, { x, y }) => x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height;
      const corners = ({ x, y, width, height }) =>
        [x, x + width].flatMap((at) => [2, height - 2].map((down) => ({ x: at, y: y + down })));
      const routes = [...document.querySelectorAll('path[fill="none"]')].map((path) =>
        Array.from({ length: path.getTotalLength() / 6 }, (_, step) => path.getPointAtLength(step * 6)),
      );
      const isBad = ({ node, box }) => {
        const group = node.closest('g');
        const frame = (group ?? document).querySelector('rect').getBBox();
        return (
          texts.some((other) => other.node !== node && corners(box).some((corner) => holds(other.box, corner))) ||
          !corners(box).every((corner) => holds(frame, corner)) ||
          routes.filter((points) => points.some((point) => holds(box, point))).length > (group ? 0 : 1)
        );
      };
      return texts.length === 0 ? ['no text'] : texts.filter(isBad).map(({ node }) => node.textContent);
    });
    expect([file, faults]).toEqual([file, []]);
  }
});
