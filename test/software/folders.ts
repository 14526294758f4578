import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openProject } from '../../src/software/project/open.ts';

// Whoever runs the tests, git starts with no identity and no settings.
process.env.GIT_CONFIG_GLOBAL = '/dev/null';
process.env.GIT_CONFIG_NOSYSTEM = '1';

export function write(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    const isText = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(dir, path), isText ? content : JSON.stringify(content));
  }
}

export const read = (dir, path) => readFileSync(join(dir, path), 'utf8');

export const readJson = (dir, path) => JSON.parse(read(dir, path));

export function folder(files = {}) {
  const parent = realpathSync(mkdtempSync(join(tmpdir(), 'rolechart-')));
  onTestFinished(() => rmSync(parent, { recursive: true, force: true }));
  const dir = join(parent, 'my projé');
  mkdirSync(dir);
  write(dir, files);
  return dir;
}

export const git = (dir, ...args) =>
  execFileSync('git', ['-c', 'user.name=User', '-c', 'user.email=user@example.com', ...args], {
    cwd: dir,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trimEnd();

export function commitAll(dir) {
  git(dir, 'add', '--all');
  git(dir, 'commit', '--allow-empty', '-m', 'Work of the user');
  return dir;
}

export function repository(files = {}) {
  const dir = folder(files);
  git(dir, 'init');
  return commitAll(dir);
}

export const open = (dir, job = 'fix') => openProject({ dir, job }, { runTests: false, limits: {} });

export const ID = '20240111172753';

/** The documents of a project whose files are the keys of `imports`. */
export const documents = (imports, task = {}) => ({
  '.src_workspace': 'app',
  [`docs/system_design/${ID}.json`]: { 'Implementation approach': 'Plainly.', 'File list': Object.keys(imports) },
  [`docs/task/${ID}.json`]: {
    'Logic Analysis': Object.keys(imports).map((file) => [file, `The task of ${file}`]),
    'Task list': Object.keys(imports),
    'File dependencies': imports,
    ...task,
  },
});
