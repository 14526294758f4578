import { readFile } from 'node:fs/promises';
import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { parse } from 'hono/utils/cookie';
import { type Role, RolechartError, type System } from 'rolechart';
import { type Caller, conversationId, createHandler, honoMiddleware, honoRoutes } from 'rolechart/http';

const TYPES = { html: 'text/html; charset=utf-8', js: 'text/javascript', css: 'text/css' };

/** A stand-in for your sign-in: it believes the cookie. A real one looks up a session. */
function authenticate(request: Request): Caller | undefined {
  const { customer = '' } = parse(request.headers.get('cookie') ?? '');
  if (!/^\w{1,40}$/.test(customer)) return undefined;
  return { owner: customer, context: { customer }, mayAnswer: false };
}

export function supportApp(system: System, support: Role, staffToken: string): Hono {
  // Staff have routes of the app's own, with a customer's conversation on the request.
  const conversation = honoMiddleware({
    system,
    key: 'conversation',
    role: (c) => system.open(support, conversationId(support, c.req.param('customer') ?? '', 'chat')),
  });
  const staff = new Hono()
    .use(bearerAuth({ token: staffToken }))
    .get('/refunds', async (c) => {
      const { runs } = await system.list({ kind: 'role', name: support.name });
      const waits = runs.map(async ({ id, owner: customer }) =>
        (await system.open(support, id).waiting()).map((wait) => ({ customer, ...wait })),
      );
      return c.json((await Promise.all(waits)).flat());
    })
    .post('/refunds/:customer/:wait/:verdict{approve|decline}', conversation, async (c) => {
      await c.var.conversation.answer(c.req.param('wait'), c.req.param('verdict') === 'approve');
      return c.body(null, 204);
    });

  const app = new Hono();
  app.all('/api/*', honoRoutes(createHandler({ system, serve: [support], authenticate })));
  app.route('/staff', staff);
  for (const name of ['chat.html', 'chat.js', 'desk.html', 'desk.js', 'style.css']) {
    const headers = { 'Content-Type': TYPES[name.split('.')[1] as keyof typeof TYPES] };
    const file = new URL(`public/${name}`, import.meta.url);
    app.get(name === 'chat.html' ? '/' : `/${name}`, async () => new Response(await readFile(file), { headers }));
  }
  app.onError((error, c) => {
    if (error instanceof RolechartError && error.code === 'not_found') return c.text(error.message, 404);
    if ('getResponse' in error) return error.getResponse();
    throw error;
  });
  return app;
}
