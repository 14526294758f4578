import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createSystem, team } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { expect, test, vi } from 'vitest';
import { mockServer, refuses } from '../model/server.ts';
import { folder, git } from '../software/folders.ts';
import { tempPath } from '../sqlite/files.ts';
import { actor, never, testSystem } from '../support.ts';
import { rolechart } from './command.ts';
import { clerk, desk, model } from './desk.ts';
import { teamServer } from './team-server.ts';

const HANGS = { chunks: [': waiting\n\n'], end: 'hang' };
const DESK = fileURLToPath(new URL('desk.ts', import.meta.url));
const eventually = (check) => vi.waitFor(check, { timeout: 60_000 });
const printed = (text) => text.match(/continue(?: with)?: rolechart (.*)/)[1].split(' ');

test('a build goes on, by the printed command, after Ctrl-C, kill -9, a spent quota and a spent budget', async () => {
  const answers = { WriteDesign: HANGS };
  const [dir, server, key] = [folder(), await teamServer(answers), 'sk-not-a-real-key-0123456789'];
  const env = { XDG_STATE_HOME: folder(), OPENAI_API_KEY: key };
  const build = rolechart(['build', 'A game', '--dir', dir, '--budget-turns', '3', ...server.flags], { env });
  await eventually(() => expect(server.actions).toContain('WriteDesign'));
  build.child.kill('SIGINT');
  const { code, stdout, stderr } = await build;
  const resume = printed(stderr);
  expect([code, printed(stdout)]).toEqual([130, resume]);

  const killed = rolechart(resume, { env });
  await eventually(() => expect(server.actions).toHaveLength(3));
  killed.child.kill('SIGKILL');
  await killed;

  delete answers.WriteDesign;
  answers.WriteCodeReview = refuses(429, { code: 'insufficient_quota', message: 'You exceeded your current quota.' });
  const overBudget = await rolechart(resume, { env });
  expect([overBudget.code, printed(overBudget.stderr)]).toEqual([1, [...resume, '--budget-turns', '<more>']]);
  const overQuota = await rolechart([...resume, '--budget-turns', '9'], { env });
  expect([overQuota.code, printed(overQuota.stderr)]).toEqual([1, resume]);

  const refused = server.actions.filter((action) => action === 'WriteCodeReview').length;
  delete answers.WriteCodeReview;
  const done = await rolechart([...resume, '--json'], { env: { ...env, OPENAI_MODEL: 'other' } });
  expect(JSON.parse(done.stdout)).toMatchObject({ id: resume[1], commit: git(dir, 'rev-parse', 'HEAD') });
  const counts = { WritePRD: 1, WriteDesign: 3, WriteTasks: 1, WriteCode: 2, WriteCodeReview: refused + 2 };
  for (const [action, count] of Object.entries(counts))
    expect(
      server.actions.filter((made) => made === action),
      action,
    ).toHaveLength(count);
  expect(new Set(server.requests.map(({ body }) => body.model))).toEqual(new Set(['mock']));
  const store = sqlite(join(env.XDG_STATE_HOME, 'rolechart/runs.db'));
  expect(JSON.stringify([await store.list(), await store.read(resume[1], 0)])).not.toContain(key);
  await store.close();
}, 600_000);

test("a key in the server's URL or in its error is not stored, and resume asks for the URL", async () => {
  const [path, key] = [tempPath(), 'sk-not-a-real-key-0123456789'];
  const server = await mockServer([refuses(401, `Incorrect API key provided: ${key}`)]);
  const flags = ['--store', path, '--model', 'mock', '--base-url', `${server.url}?key=in-the-url`];
  await rolechart(['debate', 'Tea?', ...flags], { env: { OPENAI_API_KEY: key } });
  const store = sqlite(path);
  const { runs } = await store.list();
  const stored = JSON.stringify([runs, await store.read(runs[0].id, 0)]);
  await store.close();
  expect(stored).toContain('Incorrect API key');
  expect(stored).not.toMatch(new RegExp(`${key}|in-the-url`));
  const resumed = await rolechart(['resume', runs[0].id, '--store', path]);
  expect(resumed).toMatchObject({ code: 2, stderr: expect.stringContaining('Give --base-url again') });
});

async function waitingStore() {
  const path = tempPath();
  await using system = createSystem({ model, store: sqlite(path) });
  const [run, talk] = [
    system.start(desk, 'Refund \x1b[2Jme', { id: 'order-1', context: { user: 'ann' } }),
    system.open(clerk, 'talk'),
  ];
  await talk.tell('Refund me', { context: { user: 'bob' } });
  await eventually(async () => expect([...(await run.waiting()), ...(await talk.waiting())]).toHaveLength(2));
  return path;
}

test("a tool that waits for approval is listed, shown and answered by other processes, with its caller's context", async () => {
  const env = { ROLECHART_STORE: await waitingStore() };
  const command = (...args) => rolechart(args, { env });
  const [listed, shown, wrong] = await Promise.all([
    command('runs'),
    command('show', 'ord'),
    command('answer', 'order-1', '7'),
  ]);
  expect(listed.stdout).toMatch(/^ID .*\ntalk +Clerk +waiting .*\norder-1 +desk +waiting .* Refund me\n$/);
  expect(shown.stdout).toContain('Clerk waits for "approval": {"tool":"refund","arguments":{"usd":5}}');
  expect(shown.stdout).toContain('\n  rolechart answer order-1 <value>\n');
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('The answer to "approval"') });
  const [run, talk] = await Promise.all([
    command('answer', 'order-1', 'yes', '--module', DESK, '--json'),
    command('answer', 'talk', 'true', '--module', DESK),
  ]);
  expect(JSON.parse(run.stdout).output.last.content).toBe('Done: 5 back to ann');
  expect(talk).toMatchObject({ code: 0, stdout: expect.stringContaining('Done: 5 back to bob') });
});

test("with --view the page outlasts the run, and one Ctrl-C ends the command despite the module's timer", async () => {
  const command = rolechart(['answer', 'order-1', 'yes', '--store', await waitingStore(), '--module', DESK, '--view']);
  const [, url] = await command.said(/Viewer: (\S+)\nOpen until Ctrl-C/);
  expect((await fetch(url)).status).toBe(200);
  command.child.kill('SIGINT');
  expect(await command).toMatchObject({ code: 0, stdout: expect.stringContaining('Done: 5 back to ann') });
});

test('resume says what a run waits for, and an answer without its code is kept for its program', async () => {
  const path = await waitingStore();
  const resumed = await rolechart(['resume', 'order-1', '--store', path, '--module', DESK]);
  expect(resumed).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`answer order-1 <value> --store ${path} --module ${DESK}`),
  });
  expect(await rolechart(['answer', 'order-1', 'true', '--store', path])).toMatchObject({ code: 0 });
  const system = testSystem({ model, store: sqlite(path) });
  expect(await system.recover([desk])).toEqual(['order-1']);
  expect((await system.open(desk, 'order-1').result).last.content).toBe('Done: 5 back to ann');
});

test('cancel ends a run whether or not a process drives it, and prune deletes only what has ended', async () => {
  const path = await waitingStore();
  const command = (...args) => rolechart([...args, '--store', path]);
  const system = testSystem({ store: sqlite(path) });
  const busy = system.start(team({ name: 'busy', roles: [actor('Busy', never, { on: ['Request'] })] }), 'go');
  await busy.ready;
  await Promise.all([command('cancel', busy.id), command('cancel', 'order-1')]);
  for (const { result } of [busy, system.open(desk, 'order-1')])
    await expect(result).rejects.toMatchObject({ code: 'cancelled' });
  const [young, dry] = await Promise.all([command('prune'), command('prune', '--older-than', '0', '--dry-run')]);
  expect([young.stdout, dry.stdout]).toEqual(['Deleted 0 runs.\n', `${busy.id}\norder-1\nWould delete 2 runs.\n`]);
  await command('prune', '--older-than', '0');
  expect((await system.list()).runs).toMatchObject([{ id: 'talk' }]);
});

test('a question whose turn was cancelled takes no answer, though nobody has driven the conversation since', async () => {
  const env = { ROLECHART_STORE: await waitingStore() };
  expect((await rolechart(['cancel', 'talk'], { env })).stdout).toBe('Cancelled 1 turn of talk.\n');
  expect((await rolechart(['answer', 'talk', 'yes'], { env })).stderr).toContain('waits for no answer');
});

test('serve leaves at SIGTERM, though its module has a timer', async () => {
  const serving = rolechart(['serve', DESK, '--port', '0']);
  await serving.said(/Routes: /);
  serving.child.kill('SIGTERM');
  expect(await serving).toMatchObject({ code: 0 });
});

test('a store that is missing, foreign or inside the project is refused, and no file is made or changed', async () => {
  const [path, dir] = [tempPath(), folder({ 'notes.txt': 'mine' })];
  const [missing, foreign, inside] = await Promise.all([
    rolechart(['runs', '--store', path]),
    rolechart(['show', 'run', '--store', join(dir, 'notes.txt')]),
    rolechart(['build', 'A game', '--dir', dirname(path), '--store', path]),
  ]);
  expect([missing, foreign, inside]).toMatchObject([
    { code: 2, stderr: `rolechart: There is no store ${path}.\n` },
    { code: 1, stderr: expect.stringContaining('is not a Rolechart store') },
    { code: 2, stderr: expect.stringContaining('would be inside') },
  ]);
  expect([existsSync(path), readFileSync(join(dir, 'notes.txt'), 'utf8')]).toEqual([false, 'mine']);
});
