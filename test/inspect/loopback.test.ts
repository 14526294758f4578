import { once } from 'node:events';
import { request } from 'node:http';
import { startInspector, startViewer } from 'rolechart/inspect';
import { describe, expect, test } from 'vitest';
import { testSystem } from '../support.ts';
import { connect, opened } from './support.ts';

async function statusOf(url, options = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), 'response');
  return response.resume().statusCode;
}

describe.each([
  ['viewer', (options) => startViewer(testSystem(), options)],
  ['inspector', startInspector],
])('the %s', (_, start) => {
  test('is served on loopback, and only under its secret path', async () => {
    const { url } = await opened(start());
    const { origin, pathname } = new URL(url);
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
    expect((await fetch(url)).headers.get('content-security-policy')).toContain("default-src 'self'");
    expect(await statusOf(url, { headers: { host: 'localhost:9000' } })).toBe(200);
    expect(await statusOf(origin)).toBe(403);
    expect(await statusOf(`${url}missing.js`)).toBe(404);
    expect(await statusOf(url, { path: `${pathname}../../index.ts` })).toBe(404);
    expect(await statusOf(url, { method: 'POST' })).toBe(405);
    await expect(connect({ url: `${origin}/` })).rejects.toThrow('403');
  });

  test.each([
    { origin: 'https://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { host: 'other.example' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' },
    { 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'iframe' },
  ])('refuses a request or a socket with %j', async (headers) => {
    const page = await opened(start());
    expect(await statusOf(page.url, { headers })).toBe(403);
    await expect(connect(page, { headers })).rejects.toThrow('403');
  });

  test('drops a socket that says too much, and goes on', async () => {
    const page = await opened(start());
    const { socket, closed } = await connect(page);
    socket.send('x'.repeat(2 ** 20 + 1));
    await closed;
    expect(await statusOf(page.url)).toBe(200);
  });

  test('names a port that is taken, and frees its own when it is closed with a page open', async () => {
    const page = await opened(start());
    const port = Number(new URL(page.url).port);
    await expect(start({ port })).rejects.toThrow(`Port ${port} cannot be used`);
    const { closed } = await connect(page);
    await Promise.all([page.close(), closed]);
    expect((await opened(start({ port }))).url).toContain(`:${port}/`);
  });
});
