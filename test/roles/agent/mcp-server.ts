import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });

let cancelled = 0;

export function calculator() {
  const server = new McpServer({ name: 'calculator', version: '1.0.0' });
  const inputSchema = z.object({ a: z.number(), b: z.number() });
  server.registerTool('math.add', { description: 'Adds.', inputSchema }, ({ a, b }) => text(a + b));
  server.registerTool('fail', {}, () => Promise.reject(new Error('Out of paper.')));
  server.registerTool('plot', {}, () => ({
    content: [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }, ...text('A line.').content],
  }));
  server.registerTool('hang', {}, async ({ mcpReq: { signal, notify, _meta } }) => {
    const aborted = new Promise((resolve) => signal.addEventListener('abort', resolve));
    const params = { progressToken: _meta.progressToken, progress: 1, total: 2, message: 'Half.' };
    await notify({ method: 'notifications/progress', params });
    await aborted;
    return text(++cancelled);
  });
  server.registerTool('status', {}, () =>
    text(JSON.stringify({ cancelled, pid: process.pid, given: process.env.GIVEN, withheld: process.env.WITHHELD })),
  );
  server.registerTool('exit', {}, () => process.exit(1));
  const rows = z.object({ ids: z.array(z.number()), limit: z.number().optional() });
  server.registerTool('rows', { inputSchema: rows }, (given) => ({ ...text('Found.'), structuredContent: given }));
  server.registerTool('repeated', {}, () => ({ ...text('{ "a": 1 }'), structuredContent: { a: 1 } }));
  const content = [{ type: 'image', data: 'BBBB', mimeType: 'image/png' }];
  server.registerTool('wrapped', {}, () => ({ content, structuredContent: { content } }));
  server.registerTool('chart', {}, () => ({ content, structuredContent: { width: 3, png: 'BBBB' } }));
  server.registerTool('result', {}, () => ({ ...text('Long.'), structuredContent: { result: 'Long.' } }));
  server.registerTool('button', { _meta: { ui: { visibility: ['app'] } } }, () => text(''));
  server.registerTool('task', {}, () => text('')).execution = { taskSupport: 'required' };
  return server;
}

if (process.argv.includes('--stdio')) serveStdio(calculator);
