import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { startInspector, startViewer } from 'rolechart/inspect';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, opened, socketUrl } from '../inspect/support.ts';
import { echo, testSystem } from '../support.ts';
import { newPage } from './visit.ts';

/** A page of another origin. */
async function otherSite(html) {
  const server = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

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
