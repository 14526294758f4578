import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { runConfined, sandboxProblem } from '../../src/software/sandbox/index.ts';
import { libraryFor } from '../../src/software/sandbox/library.ts';
import { commitAll, folder, git, read, repository, write } from '../software/folders.ts';

const run = (project, command, options = {}) => runConfined(command, { project, timeoutMs: 100_000, ...options });

const running = (word) => execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' }).includes(word);

async function server(...address) {
  const requests = [];
  const listener = createServer((request, response) => response.end(`answer ${requests.push(request.url)}`));
  await once(listener.listen(...address), 'listening');
  onTestFinished(() => void listener.close());
  return { requests, port: listener.address().port };
}

/** Asks for a URL directly, and then through the sandbox's proxy. */
const CLIENT = `import { get } from 'node:http';
  const ask = (options) => new Promise((done) => get(options, (reply) => reply.toArray().then((body) => done(reply.statusCode + ' ' + body))).on('error', (error) => done(error.code)));
  const proxy = new URL(process.env.HTTP_PROXY);
  const login = Buffer.from(decodeURIComponent(proxy.username + ':' + proxy.password)).toString('base64');
  for (const url of process.argv.slice(2)) {
    console.log(await ask(url));
    console.log(await ask({ host: '127.0.0.1', port: proxy.port, path: url, headers: { host: new URL(url).host, 'proxy-authorization': 'Basic ' + login } }));
  }`;

afterEach(() => vi.unstubAllEnvs());

test('the sandbox works here', async () => {
  expect(await sandboxProblem()).toBeUndefined();
});

test('a command changes the project and its temporary folder, and leaves nothing else there', async () => {
  const dir = join(folder({ "[it's] $x/a/keep": '' }), "[it's] $x");
  const command =
    'echo "$NOTE" > "$TMPDIR/t" && cp "$TMPDIR/t" new && ls -A .. && echo "$TMPDIR" >&2; chmod 500 "$TMPDIR"; exit 3';
  const { exitCode, output } = await run(dir, command, { cwd: join(dir, 'a'), env: { NOTE: "it's $here!" } });
  const [listing, temporary] = output.split('\n');
  expect([exitCode, listing, read(dir, 'a/new')]).toEqual([3, 'a', "it's $here!\n"]);
  expect(readdirSync(dir, { recursive: true }).sort()).toEqual(['a', 'a/keep', 'a/new']);
  expect(temporary).toMatch(/rolechart-/);
  expect(existsSync(dirname(temporary))).toBe(false);
});

test('commands that run at once do not share their folders, by name or through a link', async () => {
  const [a, b, reports] = [folder(), folder(), folder()];
  symlinkSync(b, join(a, 'link'));
  await Promise.all([
    run(a, `touch own link/from-a '${b}/from-a' '${reports}/a'`, { writable: [reports] }),
    run(b, `touch own '${a}/from-b' '${reports}/b'`),
  ]);
  expect([a, b, reports].map((dir) => readdirSync(dir).sort())).toEqual([['link', 'own'], ['own'], ['a']]);
});

test('a package reads its monorepo and changes only itself', async () => {
  const top = repository({ 'a/x': '', 'b/x': 'sibling' });
  write(top, { '.env': 'hunter2' });
  const { output } = await run(join(top, 'a'), 'cat ../b/x ../.env; echo 1 > ../b/x; git log --format=%s');
  expect(output).toMatch(/sibling.*Work of the user/s);
  expect(output).not.toContain('hunter2');
  expect(read(top, 'b/x')).toBe('sibling');
});

test('git can be read but not changed: in a repository, its submodule and a worktree', async () => {
  const dir = repository({ 'a.txt': 'a' });
  git(dir, '-c', 'protocol.file.allow=always', 'submodule', 'add', repository({ 'b.txt': 'b' }), 'deep/er/sub');
  commitAll(dir);
  const tree = join(folder(), 'tree');
  git(dir, 'worktree', 'add', tree);
  const places = [dir, join(dir, 'deep/er/sub'), tree];
  const state = () => places.map((place) => [git(place, 'show-ref'), git(place, 'config', '--list')]);
  const before = state();

  const attempt = 'git log -1 --format=%s; git tag t; git config a.b c; echo x >> .git; mv .git gone; rm -rf .git';
  for (const [project, cwd] of [...places.map((place) => [place, place]), [dir, places[1]]]) {
    expect((await run(project, attempt, { cwd })).output).toContain('Work of the user');
  }
  expect(state()).toEqual(before);
});

test('a repository that a command makes is not left for git to open', async () => {
  const dir = join(repository({ 'app/a': '' }), 'app');
  expect(
    (await run(dir, 'git init -q . && git init -q node_modules && touch node_modules/file && chmod 555 node_modules'))
      .exitCode,
  ).toBe(0);
  expect(readdirSync(dir, { recursive: true }).sort()).toEqual(['a', 'node_modules', 'node_modules/file']);
});

test('environment files and keys can be neither read nor replaced, and tools in the home folder run', async () => {
  const home = folder({ '.ssh/id': 'hunter2', '.any-tool/token': 'hunter2', '.npmrc': '_authToken=hunter2' });
  write(home, { '.any-tool/bin/greet': '#!/bin/sh\necho greetings', 'other/.env': 'hunter2' });
  chmodSync(join(home, '.any-tool/bin/greet'), 0o755);
  const dir = join(home, 'project');
  const secrets = ['.env', 'a/b/c/d/.env.local', 'prod.env', '.npmrc'];
  write(dir, Object.fromEntries(secrets.map((path) => [path, '_authToken=hunter2'])));
  write(dir, { '.env.example': 'an example', 'py/.env/pyvenv.cfg': 'a venv' });
  git(dir, 'init');
  git(dir, 'remote', 'add', 'origin', 'https://me:hunter2@example.invalid/x');
  vi.stubEnv('HOME', home);
  symlinkSync(join(home, '.ssh'), join(dir, 'bin'));
  vi.stubEnv('PATH', `${home}/.any-tool/bin:${dir}/bin:${process.env.PATH}`);
  vi.stubEnv('SOME_KEY', 'hunter2');

  const { output } = await run(
    dir,
    `greet; env; grep -rs . "$HOME"; for f in ${secrets.join(' ')}; do rm $f; echo >$f; done`,
  );
  expect(output).not.toContain('hunter2');
  for (const text of ['greetings', 'an example', 'a venv']) expect(output).toContain(text);
  for (const path of secrets) expect(read(dir, path)).toBe('_authToken=hunter2');
  await expect(run(home, 'true')).rejects.toThrow('holds your home folder');
});

test.runIf(process.platform === 'linux')('only the hosts of that command can be reached', async () => {
  const [allowed, other] = [await server(0, '127.0.0.1'), await server(0, '127.0.0.1')];
  const dir = folder({ 'client.mjs': CLIENT });
  const ask = (path) => `node client.mjs http://127.0.0.1:${allowed.port}/${path} http://127.0.0.1:${other.port}/`;
  const [open, closed] = await Promise.all([
    run(dir, ask('open'), { hosts: [`127.0.0.1:${allowed.port}`] }),
    run(dir, ask('closed')),
  ]);
  expect(open.output).toMatch(/^ECONNREFUSED\n200 answer 1\nECONNREFUSED\n403/);
  expect(closed.output).toMatch(/^ECONNREFUSED\n403/);
  expect([allowed.requests, other.requests]).toEqual([['/open'], []]);
});

test('a test can serve itself, and cannot reach a socket file', async () => {
  const dir = folder({
    'self.mjs': `import { createServer, get } from 'node:http';
      const server = createServer((_, response) => response.end('myself')).listen(0, '127.0.0.1', async () => {
        console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text());
        get({ socketPath: 's' }, () => process.exit(1)).on('error', () => process.exit(0));
      });`,
  });
  const { requests } = await server(join(dir, 's'));
  expect(await run(dir, 'node self.mjs')).toEqual({ exitCode: 0, timedOut: false, output: 'myself' });
  expect(requests).toEqual([]);
});

test.for(['exit', 'timeout', 'abort'])('nothing is left running after its %s', async (ending) => {
  const dir = folder();
  const word = `sleep 987.${process.pid}${ending.length}`;
  const stop = new AbortController();
  const command = `(setsid ${word} &); echo "$TMPDIR" > t; mv t up; ${ending === 'exit' ? '' : word}`;
  const outcome = run(dir, command, { signal: stop.signal, ...(ending === 'timeout' && { timeoutMs: 3000 }) });
  if (ending === 'abort') {
    await expect.poll(() => existsSync(join(dir, 'up')), { timeout: 60_000 }).toBe(true);
    stop.abort(new Error('Enough'));
    await expect(outcome).rejects.toThrow('Enough');
  } else expect((await outcome).timedOut).toBe(ending === 'timeout');
  // The sandbox's own helpers have its private folder in their arguments.
  const words = existsSync(join(dir, 'up')) ? [word, dirname(read(dir, 'up'))] : [word];
  await expect.poll(() => words.filter(running), { timeout: 20_000 }).toEqual([]);
});

test('a command that is killed has not passed, and long output keeps both ends', async () => {
  const { exitCode, output } = await run(folder(), 'seq 100000; kill -TERM $$', { maxOutput: 100 });
  expect(exitCode).toBe(143);
  expect(output).toMatch(/^1\n2\n.*\[\d+ characters left out\].*\n100000/s);
  expect(output.length).toBeLessThan(150);
});

test.runIf(process.platform === 'linux')('without its programs, it runs nothing and says what to install', async () => {
  const [dir, bin] = [folder(), folder()];
  for (const name of ['sh', 'git', 'ps', 'which']) {
    symlinkSync(execFileSync('which', [name], { encoding: 'utf8' }).trim(), join(bin, name));
  }
  vi.stubEnv('PATH', bin);
  await expect(run(dir, ': > ran')).rejects.toMatchObject({
    code: 'sandbox_unavailable',
    message: expect.stringContaining('apt install bubblewrap socat ripgrep'),
  });
  expect(readdirSync(dir)).toEqual([]);
});

test('npm reaches an allowed registry', async () => {
  const { port, requests } = await server(0, '127.0.0.1');
  const command = `npm ping --registry http://127.0.0.1:${port} --no-update-notifier --fetch-retries 0`;
  await run(folder(), command, { hosts: [`127.0.0.1:${port}`] });
  expect(requests).toEqual([expect.stringContaining('/-/ping')]);
});

test('a host that is none is named, and nothing runs', async () => {
  const dir = folder();
  await expect(run(dir, ': > ran', { hosts: ['https://example.invalid/x'] })).rejects.toThrow('allowedDomains');
  expect(readdirSync(dir)).toEqual([]);
});

test('a command ends with the process that ran it, even by SIGKILL', async () => {
  const dir = folder();
  const word = `sleep 986.${process.pid}`;
  const program = `const { runConfined } = await import('./src/software/sandbox/index.ts');
    await runConfined(process.env.COMMAND, { project: process.env.PROJECT, timeoutMs: 100_000 });`;
  const env = { ...process.env, PROJECT: dir, COMMAND: `echo "$TMPDIR" > t; mv t up; ${word}` };
  const child = spawn(process.execPath, ['--import', 'tsx', '--input-type', 'module', '--eval', program], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  await expect.poll(() => existsSync(join(dir, 'up')), { timeout: 60_000 }).toBe(true);
  const own = dirname(read(dir, 'up'));
  onTestFinished(() => rmSync(own, { recursive: true }));
  child.kill('SIGKILL');
  await expect.poll(() => [word, own].filter(running), { timeout: 20_000 }).toEqual([]);
  expect(readdirSync(dir)).toEqual(['up']);
});

// Every later command of this process starts from the copy, and vitest ends a worker with no exit event.
let copy: string | undefined;
afterAll(() => copy && rmSync(copy, { recursive: true }));

test('a sandbox that is installed in the project is started from a copy, which commands cannot change', async () => {
  const project = libraryFor(folder());
  copy = libraryFor(project);
  expect(copy).not.toContain(project);
  expect((await run(project, `touch '${copy}/dist/mark'; echo ran`)).output).toMatch(/ran$/);
  expect(existsSync(join(copy, 'dist/mark'))).toBe(false);
});

test.runIf(process.platform === 'linux')('git is told how to get past a committed .env', async () => {
  const dir = repository({ '.env': 'A=1\n', 'a.txt': 'old\n' });
  const { output } = await run(dir, 'echo new > a.txt; git diff --stat; git diff -- a.txt');
  expect(output).toMatch(/\+new\n\nThe sandbox hides that file/);
});
