import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const home = mkdtempSync(join(tmpdir(), 'rolechart-types-'));
const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

function tsc(cwd, ...flags) {
  const program = join(root, 'node_modules/typescript/bin/tsc');
  const { stdout, stderr } = spawnSync(process.execPath, [program, ...flags], { cwd, encoding: 'utf8' });
  return stdout + stderr;
}

beforeAll(() => void tsc(root, '--emitDeclarationOnly', '--noCheck', '--outDir', join(home, 'dist')));
afterAll(() => rmSync(home, { recursive: true, force: true }));

const COMMON = `import { agent, createSystem, team } from 'rolechart';
import * as http from 'rolechart/http';
import { z } from 'zod';
const system = createSystem();
const alice = agent({ name: 'Alice' });
const handler = http.createHandler({ system, serve: [alice, team({ name: 't', roles: [alice] })] });
async function use(whole: http.RequestSystem, role: http.RequestRole): Promise<number> {
  // @ts-expect-error A system is not a role.
  whole.ask('x');
  return (await role.ask('x', { output: z.number() })).data;
}
`;

const APPS = {
  hono: `import { Hono } from 'hono';
const app = new Hono()
  .use(http.honoMiddleware({ system }))
  .use(http.honoMiddleware({ system, key: 'helper', role: (c) => system.open(alice, c.req.path) }));
app.get('/', async (c) => c.json(await use(c.var.rolechart, c.get('helper'))));
// @ts-expect-error No middleware has this key.
app.get('/', (c) => c.json(c.var.other));
app.all('/api/*', http.honoRoutes(handler));`,
  '@types/express': `import express, { type Request } from 'express';
declare global { namespace Express { interface Request { rolechart: http.RequestSystem } } }
const helper = http.expressMiddleware({ system, key: 'helper', role: (request: Request) => system.open(alice, request.path) });
const app = express().use(http.expressMiddleware({ system }), helper);
app.get('/', async (request, response) => response.json(await use(request.rolechart, helper.of(request))));
app.use('/api', http.expressRoutes(handler));`,
  fastify: `import fastify, { type FastifyRequest } from 'fastify';
declare module 'fastify' { interface FastifyRequest { rolechart: http.RequestSystem } }
const helper = http.fastifyMiddleware({ system, key: 'helper', role: (request: FastifyRequest) => system.open(alice, request.id) });
const app = fastify();
app.register(http.fastifyMiddleware({ system })).register(helper);
app.get('/', (request) => use(request.rolechart, helper.of(request)));
app.register(http.fastifyRoutes(handler), { prefix: '/api' });`,
};

test.each(Object.entries(APPS))('the types compile for a user who has only %s', (framework, app) => {
  const project = join(home, framework.replace(/\W/g, ''));
  cpSync(join(home, 'dist'), join(project, 'node_modules/rolechart/dist'), { recursive: true });
  cpSync(join(root, 'package.json'), join(project, 'node_modules/rolechart/package.json'));
  for (const name of new Set([
    ...Object.keys(dependencies),
    'hono',
    'rxjs',
    'xstate',
    'zod',
    '@types/node',
    framework,
  ])) {
    mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), join(project, 'node_modules', name), 'junction');
  }
  writeFileSync(join(project, 'app.mts'), COMMON + app);
  const flags = '--noEmit --strict --module nodenext --target esnext --types node app.mts'.split(' ');
  // Faults within other packages' declarations are theirs.
  const faults = tsc(project, ...flags)
    .split('\n')
    .filter((line) => /^(?!\.\.\/|\s|$)/.test(line));
  expect(faults).toEqual([]);
});
