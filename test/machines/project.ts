import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { beginRun } from '../../src/software/actions/begin.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { commitAll, documents, git, write } from '../software/folders.ts';
import { code } from '../software/team.ts';

const parent = realpathSync(mkdtempSync(join(tmpdir(), 'rolechart-')));
const template = join(parent, 'template');
afterAll(() => rmSync(parent, { recursive: true, force: true }));

/** A repository whose documents list `app/a.py`, which is missing. It also has `old.py`. */
export const dir = join(parent, 'project');

mkdirSync(template);
write(template, { ...documents({ 'a.py': [] }), 'old.py': 'value = 0\n' });
git(template, 'init', '--template=');
commitAll(template);

export function reset() {
  rmSync(dir, { recursive: true, force: true });
  cpSync(template, dir, { recursive: true });
}

reset();
const limits = { reviewRounds: null, summarizeRounds: 1, repairRounds: 1, concurrency: 2, promptChars: 48_000 };
const opened = await beginRun(
  { dir, job: 'implement' },
  { runTests: false, documents: true, commands: 'off', toolRounds: 30, limits },
);

export const workOn = (project = {}, changed = {}) => ({
  // A file that is newer than the run counts as edited, and `reset` makes them all anew.
  project: { ...opened, startedAt: Number.MAX_SAFE_INTEGER, ...project, limits: { ...limits, ...changed } },
  written: {},
  findings: [],
  tests: 'not-run',
});

export const taskFor = (path, rest = {}) => ({ path, name: path, id: null, needs: [], ...rest });

export const realRole = (name) => softwareTeam({ runTests: true }).roles.find((role) => role.name === name);

let versions = 0;

/** Code that differs each time, so that each reply changes its file. */
export const newCode = () => code(`value = ${++versions}`);
