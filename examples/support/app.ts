import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { Hono } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { Role, System } from 'rolechart';
import { type Caller, createHandler, honoRoutes } from 'rolechart/http';

// A stand-in for your bundler.
const page = (name: string) => fileURLToPath(new URL(`page/${name}`, import.meta.url));
const bundle = (name: string) =>
  buildSync({ entryPoints: [page(name)], bundle: true, minify: true, write: false }).outputFiles[0]?.text ?? '';
const [js, css] = [bundle('main.tsx'), bundle('style.css')];

const STAFF: Caller = { owner: 'staff', allWaits: true, mayAnswer: true };

export function supportApp(system: System, support: Role, staffToken: string): Hono {
  /** A stand-in for your sign-in: it believes a customer's header. A real one looks up a session. */
  async function authenticate({ headers }: Request): Promise<Caller | undefined> {
    const [token, customer] = [headers.get('x-staff'), decodeURIComponent(headers.get('x-user') ?? '')];
    if (token) return (await timingSafeEqual(token, staffToken)) ? STAFF : undefined;
    return /^\P{C}{1,40}$/u.test(customer) ? { owner: customer, context: { customer }, mayAnswer: false } : undefined;
  }
  return new Hono()
    .all('/api/*', honoRoutes(createHandler({ system, serve: [support], authenticate })))
    .get('/main.js', (c) => c.body(js, 200, { 'Content-Type': 'text/javascript' }))
    .get('/main.css', (c) => c.body(css, 200, { 'Content-Type': 'text/css' }))
    .get('*', (c) => c.html(readFileSync(page('index.html'), 'utf8')));
}
