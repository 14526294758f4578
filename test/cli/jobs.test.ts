import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mockServer, refuses } from '../model/server.ts';
import { documents, folder, git, read, repository } from '../software/folders.ts';
import { edit, plan } from '../software/team.ts';
import { rolechart } from './command.ts';
import { teamServer } from './team-server.ts';

const HANGS = { chunks: [': waiting\n\n'], end: 'hang' };

test('the demo says first that it is scripted, repairs its failing tests, and says where the repository is', async () => {
  const dir = folder();
  const { code, stdout, stderr } = await rolechart(['demo', '--dir', dir]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout.split('\n')[0]).toMatch(/scripted.*OPENAI_API_KEY.*rolechart build/);
  expect(stdout).toMatch(/The tests failed\..*WriteCodePlanAndChange.*The tests passed\./s);
  expect(stdout).toContain(`Repository: ${dir}\n`);
  expect(stdout).not.toContain('\x1b');
  expect(git(dir, 'status', '--porcelain')).toBe('');
  expect(git(dir, 'log', '--format=%s')).toMatch(/^Build: /);
});

test('with --json standard output is the result alone; the flags reach the server, and the key reaches nothing else', async () => {
  const [dir, logs, server] = [folder(), folder(), await teamServer()];
  const key = 'sk-not-a-real-key-0123456789';
  const { code, stdout, stderr } = await rolechart(
    [
      ...['build', '--dir', dir, '--json', '--no-review', '--max-tokens', '77', '--temperature', '0'],
      ...['--input-price', '1000', '--output-price', '2000', '--log', join(logs, 'log'), '--log-level', 'trace'],
    ],
    {
      input: '\ufeffA game.\r\nÅ 游戏\r\n',
      env: { OPENAI_BASE_URL: server.url, OPENAI_MODEL: 'm', OPENAI_API_KEY: key },
    },
  );
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    dir,
    commit: git(dir, 'rev-parse', 'HEAD'),
    changed: expect.arrayContaining(['a.py', 'b.py']),
    tests: 'not-run',
    todos: [],
    usage: { calls: 6, usd: expect.closeTo(0.12) },
  });
  expect(stderr).toContain('2/2 files · 90 tokens · $0.1200');
  expect(read(dir, 'docs/requirement.txt')).toBe('A game.\nÅ 游戏\n');
  expect(server.actions).not.toContain('WriteCodeReview');
  expect(server.requests[0]).toMatchObject({
    headers: { authorization: `Bearer ${key}` },
    body: { model: 'm', max_tokens: 77, temperature: 0 },
  });
  const log = read(logs, 'log');
  expect(JSON.parse(log.trim().split('\n').at(-1))).toMatchObject({ msg: 'run.ended', status: 'done' });
  expect(stdout + stderr + log).not.toContain(key);
});

test('implement writes only the files that --file names, and shows the to-dos that are left as plain text', async () => {
  const dir = folder(documents({ 'a.py': [], 'b.py': [] }));
  const todos = [{ file: 'app/a.py', todo: 'Count \x1b[2J\x1b]0;title\x07down.' }];
  const server = await teamServer({ SummarizeCode: { analysis: '', passed: false, todos } });
  const { code, stdout } = await rolechart(['implement', '--file', 'a.py', ...server.flags], { cwd: dir });
  expect(code).toBe(0);
  expect(stdout).toContain('1 to-do left:\n  app/a.py: Count down.\n');
  expect(stdout).not.toContain('\x1b');
  expect(readdirSync(join(dir, 'app')).sort()).toEqual(['__init__.py', 'a.py']);
});

test.for([
  ['change', 'Change: Make it two.'],
  ['fix', 'Fix: Make it two.'],
])('%s commits in the current folder, with its request from a file', async ([job, subject]) => {
  const dir = repository({ 'a.py': 'value = 1\n' });
  const from = join(folder({ 'the request.txt': '\ufeffMake it two.\r\n' }), 'the request.txt');
  const server = await teamServer({ WriteCodePlanAndChange: plan('a.py'), WriteCode: edit('value = 1', 'value = 2') });
  const { code, stdout } = await rolechart([job, '--from', from, ...server.flags], { cwd: dir });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Committed 1 file as \w{7}:\n {2}a\.py\nTests: not run\./);
  expect(read(dir, 'a.py')).toBe('value = 2\n');
  expect(git(dir, 'log', '-1', '--format=%s')).toBe(subject);
});

test('tests that keep failing end in exit code 1, with their output and no commit', async () => {
  const [dir, server] = [folder(), await teamServer()];
  const tests = ['--test-command', 'echo 2 is not 3; exit 1', '--repair-rounds', '0'];
  const { code, stdout, stderr } = await rolechart(['build', 'A game', '-d', dir, '--json', ...tests, ...server.flags]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ error: { code: 'tests_failed' }, usage: { calls: expect.any(Number) } });
  expect(stderr).toMatch(/^rolechart: .*2 is not 3/ms);
  expect(git(dir, 'rev-list', '--all')).toBe('');
});

test('build refuses a folder that is not empty with exit code 2, before any model is called', async () => {
  const [dir, server] = [folder({ 'mine.txt': 'mine' }), await teamServer()];
  const { code, stdout, stderr } = await rolechart(['build', 'A game', '--dir', dir, ...server.flags]);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(/^rolechart: .* is not empty.*\n$/);
  expect(server.requests).toEqual([]);
  expect(readdirSync(dir)).toEqual(['mine.txt']);
});

test('a wrong flag gets one line and exit code 2, and help gets 0', async () => {
  const [wrong, help] = await Promise.all([rolechart(['fix', 'x', '--run-test']), rolechart(['build', '--help'])]);
  expect(wrong).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/^rolechart: .*--run-tests.*\n$/) });
  expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining('--budget-usd'), stderr: '' });
});

test('a server that wants a key gets one line that names the variable', async () => {
  const { url } = await mockServer([refuses(401, 'No key.')]);
  const { code, stderr } = await rolechart(['build', 'A game', '--dir', folder(), '--base-url', url, '--model', 'm']);
  expect(code).toBe(2);
  expect(stderr).toMatch(/^rolechart: .*Set OPENAI_API_KEY\..*\n$/);
});

test('Ctrl-C during a model call ends with exit code 130, and no commit', async () => {
  const [dir, server] = [folder(), await teamServer({ WriteCode: HANGS })];
  const command = rolechart(['build', 'A game', '--dir', dir, '--json', ...server.flags]);
  await command.said(/WriteCode a\.py/);
  // Twice, as when npm passes on what the terminal has sent too.
  command.child.kill('SIGINT');
  command.child.kill('SIGINT');
  const { code, stdout } = await command;
  expect(code).toBe(130);
  expect(JSON.parse(stdout)).toMatchObject({ error: { code: 'interrupted' }, usage: { outputTokens: 15 } });
  expect(git(dir, 'rev-list', '--all')).toBe('');
});

test('SIGTERM during the tests ends their whole process tree, even a process that ignores it', async () => {
  const [dir, server] = [folder(), await teamServer()];
  const listener = await mockServer([HANGS]);
  const stubborn = `process.on("SIGTERM", () => {}); fetch("${listener.url}").then((response) => response.text())`;
  const tests = ['--test-command', `'${process.execPath}' -e '${stubborn}' & wait`];
  const command = rolechart(['build', 'A game', '--dir', dir, ...tests, ...server.flags]);
  await expect.poll(() => listener.requests.length, { timeout: 100_000 }).toBe(1);
  command.child.kill('SIGTERM');
  expect(await command).toMatchObject({ code: 130, stderr: expect.stringMatching(/^rolechart: Interrupted\./) });
  await expect.poll(() => listener.sockets.size, { timeout: 10_000 }).toBe(0);
});

test('a reader that leaves the pipe does not stop the work', async () => {
  const [dir, server] = [folder(), await teamServer()];
  const command = rolechart(['build', 'A game', '--dir', dir, ...server.flags]);
  command.child.stdout.destroy();
  expect(await command).toMatchObject({ code: 0, stderr: '' });
  expect(git(dir, 'ls-files')).toContain('b.py');
});
