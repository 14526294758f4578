import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createSystem, ModelError } from 'rolechart';
import { softwareTeam } from 'rolechart/software';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { writeChart } from '../../src/cli/commands/chart.ts';
import { metaOf } from '../../src/cli/saved.ts';
import { rolechart } from '../cli/command.ts';
import { newsroom } from './fixtures/newsroom.ts';
import { connect, eventually, jsonAt } from './support.ts';

const module = fileURLToPath(new URL('fixtures/newsroom.ts', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'rolechart-chart-'));
const store = join(folder, 'runs.db');

beforeAll(async () => {
  const system = createSystem({ store: sqlite(store) });
  await system.start(newsroom, 'Owls', { id: 'first-run' }).result;
  await system.stop();
});
afterAll(() => rmSync(folder, { recursive: true }));

const urlOf = async (command, name) => ({ url: (await command.said(new RegExp(`${name}: (\\S+)\n`)))[1] });

/** The events that the command's viewer sends, once they reach the end of the run. */
async function viewed(command) {
  const page = await urlOf(command, 'Viewer');
  const { frames } = await connect({ ...page, run: (await jsonAt(page, 'runs.json')).sole });
  const events = () => frames.flatMap((frame) => frame.events ?? []);
  await eventually(() => expect(events().at(-1)?.type).toBe('run.ended'));
  return events();
}

async function written(given, flags) {
  const out = join(folder, flags.out ?? 'chart.mmd');
  await writeChart(given, { ...flags, out });
  return readFileSync(out, 'utf8');
}

test('chart writes one of ours to a file, in the format that its name has', async () => {
  expect(await written('team', { out: 'team.SVG' })).toBe(
    readFileSync(new URL('../../visualizations/team.svg', import.meta.url), 'utf8'),
  );
});

test("chart draws a module's team, or the export that is named", async () => {
  expect(await written(module, { team: true })).toContain('p1 -->|"Draft"| p2');
  expect(await written(module, { export: 'critic', format: 'json' })).toContain('"id": "role:Critic"');
});

test('chart prints a stored run', async () => {
  expect(await rolechart(['chart', '--run', 'first', '--store', store, '--text'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('p1->>p2: Draft#58; A draft.'),
  });
});

test.each([
  ['enginer', {}, /no chart or file "enginer"\..*engineer/],
  [module, { export: 'editor' }, /--export: critic, newsroom, writer/],
  ['qa', { out: 'qa.png' }, /end --out with one of/],
])('chart names wrong usage (%#)', async (given, flags, message) => {
  await expect(written(given, flags)).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringMatching(message),
  });
});

test('view names a run that is not there', async () => {
  expect(await rolechart(['view', 'second', '--store', store])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no run "second"'),
  });
});

test('view serves a stored run with the charts of its module, until Ctrl-C', async () => {
  const command = rolechart(['view', 'first', '--store', store, '--module', module]);
  const states = (await viewed(command)).filter(({ type }) => type === 'state');
  expect(new Set(states.map(({ picture }) => picture)).size).toBe(3);
  command.child.kill('SIGINT');
  expect((await command).code).toBe(0);
});

test("view with no id lists the store, with the charts of its module's runs", async () => {
  const command = rolechart(['view', '--store', store, '--module', module]);
  const page = await urlOf(command, 'Viewer');
  expect((await jsonAt(page, 'runs.json?search=OWL')).runs).toMatchObject([{ id: 'first-run', status: 'done' }]);
  const { frames } = await connect({ ...page, run: 'first-run' });
  await eventually(() => expect(frames[0].events.filter(({ picture }) => picture)).not.toEqual([]));
  command.child.kill('SIGINT');
  expect((await command).code).toBe(0);
});

test.each([[[]], [['--keep-prompts']]])('a command keeps its prompts only when asked: %j', async (flags) => {
  const file = join(folder, `prompts-${flags.length}.db`);
  const { stdout } = await rolechart(['demo', '--dir', `${file}.dir`, '--store', file, '--json', ...flags]);
  const kept = sqlite(file);
  const types = (await kept.read(JSON.parse(stdout).id, 0)).map(({ type }) => type);
  await kept.close();
  const count = (wanted) => types.filter((type) => type === wanted).length;
  expect(count('model.ended')).toBeGreaterThan(5);
  expect(count('note.prompt')).toBe(flags.length * count('model.ended'));
});

test("view finds the charts of a command's own run with no module", async () => {
  const system = createSystem({ store: sqlite(store), model: scripted([new ModelError('quota', 'No credit.')]) });
  const input = { job: 'build', dir: join(folder, 'project'), request: 'A clock.' };
  const run = system.start(softwareTeam(), input, { id: 'built', meta: metaOf({ name: 'software', options: {} }, {}) });
  await expect(run.result).rejects.toThrow('No credit.');
  await system.stop();
  const states = (await viewed(rolechart(['view', 'built', '--store', store]))).filter(({ type }) => type === 'state');
  expect(new Set(states.map(({ picture }) => picture)).size).toBe(5);
});

test("--view and --inspect outlast the run, Ctrl-C then gives the run's exit code", async () => {
  const command = rolechart(['demo', '--dir', join(folder, 'demo'), '--json', '--view', '--inspect']);
  await command.said(/Open until Ctrl-C/);
  expect((await viewed(command)).at(-1).status).toBe('done');
  const inspector = await connect(await urlOf(command, 'Stately inspector'));
  command.child.kill('SIGINT');
  const [{ code, stdout }] = await Promise.all([command, inspector.closed]);
  expect([code, JSON.parse(stdout).tests]).toEqual([0, 'passed']);
  expect(inspector.frames.map(({ name }) => name)).toEqual(expect.arrayContaining(['system', 'Engineer', 'QA']));
  expect(JSON.stringify(inspector.frames)).not.toContain('"content"');
});
