import { serveStatic } from '@hono/node-server/serve-static';
import { buildSync } from 'esbuild';
import { Hono } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { Role, System } from 'rolechart';
import { type Caller, createHandler, honoRoutes } from 'rolechart/http';

const root = `${import.meta.dirname}/page`;
const [script] = buildSync({ entryPoints: [`${root}/main.tsx`], bundle: true, minify: true, write: false }).outputFiles;

const STAFF: Caller = { owner: 'staff', allWaits: true, mayAnswer: true };

export function supportApp(system: System, support: Role, staffToken: string): Hono {
  // It believes a customer's header. Yours looks up a session.
  async function authenticate({ headers }: Request): Promise<Caller | undefined> {
    const [token, customer] = [headers.get('x-staff'), decodeURIComponent(headers.get('x-user') ?? '')];
    if (token) return (await timingSafeEqual(token, staffToken)) ? STAFF : undefined;
    return /^\P{C}{1,40}$/u.test(customer) ? { owner: customer, context: { customer } } : undefined;
  }
  return new Hono()
    .all('/api/*', honoRoutes(createHandler({ system, serve: [support], authenticate })))
    .get('/main.js', (c) => c.body(script?.text ?? '', 200, { 'Content-Type': 'text/javascript' }))
    .use(serveStatic({ root }));
}
