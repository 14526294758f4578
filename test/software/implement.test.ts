import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { commitAll, documents, folder, git, ID, read, readJson, repository, write } from './folders.ts';
import { code, start } from './team.ts';

const implement = (dir, answers, options) => start({ dir, job: 'implement' }, answers, options);
const BARE = { review: false, summarizeRounds: 0 };
const THREE = { 'a.py': [], 'b.py': [], 'ui\\c.py': ['a.py'] };
const SUMMARY = `docs/code_summary/${ID}.json`;
const faulty = (...problems) => ({ analysis: '', passed: false, problems });
const todo = (file, text) => ({ analysis: 'YES', passed: false, todos: [{ file, todo: text }] });

test('implement writes the listed files and their packages, and a second run calls no model', async () => {
  const dir = folder(documents(THREE));
  const first = implement(dir);
  expect((await first.result).changed.filter((path) => path.startsWith('app/'))).toEqual([
    'app/__init__.py',
    'app/a.py',
    'app/b.py',
    'app/ui/__init__.py',
    'app/ui/c.py',
  ]);
  expect(first.files('WriteCode').sort()).toEqual(Object.keys(THREE));
  const counts = first.events.filter(({ type, data }) => type === 'progress' && data).map(({ data }) => data);
  expect(counts.map(({ done, total }) => `${done}/${total}`)).toEqual(['0/3', '1/3', '2/3', '3/3']);

  const second = implement(dir, {}, { runTests: true });
  expect(await second.result).toMatchObject({ changed: [], commit: null, tests: 'not-run', todos: [] });
  expect(second.calls).toEqual([]);
});

test('only what is missing, or whose documents changed, is written again', async () => {
  const dir = folder(documents(THREE));
  const written = async (input) => {
    const { result, files } = start({ dir, job: 'implement', ...input }, {}, BARE);
    await result;
    return files('WriteCode').sort();
  };
  await written();
  rmSync(join(dir, 'app/b.py'));
  write(dir, documents({ ...THREE, 'd.py': [] }));
  expect(await written()).toEqual(['b.py', 'd.py']);

  write(dir, documents(THREE, { 'Shared Knowledge': 'Use metres.' }));
  expect(await written({ files: ['ui/c.py', 'app/b.py'] })).toEqual(['b.py', 'ui\\c.py']);
  expect(await written()).toEqual(['a.py']);
  expect(await written()).toEqual([]);
  await expect(written({ files: ['e.py'] })).rejects.toThrow('No task lists the file "e.py"');
});

test('in a project with no fingerprints, git tells whether the documents changed after the code', async () => {
  const dir = repository({ ...documents({ 'a.py': [] }), 'app/a.py': 'old = 1\n' });
  expect((await implement(dir).result).commit).toBeNull();
  write(dir, documents({ 'a.py': [] }, { 'Shared Knowledge': 'Use metres.' }));
  const { result, of } = implement(commitAll(dir));
  expect((await result).changed).toContain('app/a.py');
  expect(of('WriteCode')[0].prompt).toContain('old = 1');
});

test('a file starts as soon as its dependencies are done, whatever else is under way', async () => {
  const dir = folder(documents(THREE));
  const WriteCode = async ({ file }) => {
    if (file === 'b.py') await vi.waitUntil(() => existsSync(join(dir, 'app/ui/c.py')), { timeout: 60_000 });
    return code(`value = "text of ${file}"`);
  };
  const { result, of } = implement(dir, { WriteCode }, BARE);
  await result;
  const { prompt } = of('WriteCode').at(-1);
  expect(prompt).toContain('text of a.py');
  expect(prompt).not.toMatch(/(?:text|task) of b\.py/);
  const shared = of('WriteCode').map((call) => call.prompt.split('# Task for')[0]);
  expect(new Set(shared)).toEqual(new Set([expect.stringContaining('Plainly.')]));
});

test('no more files than `concurrency` are under way', async () => {
  const imports = Object.fromEntries([1, 2, 3, 4, 5, 6].map((n) => [`f${n}.js`, []]));
  let [running, most] = [0, 0];
  const WriteCode = async () => {
    most = Math.max(most, ++running);
    await vi.waitUntil(() => most >= 2, { timeout: 60_000 });
    running--;
    return code('export {};');
  };
  await implement(folder(documents(imports)), { WriteCode }, { ...BARE, concurrency: 2 }).result;
  expect(most).toBe(2);
});

test('a cycle of dependencies is broken in the order of the list', async () => {
  const imports = { 'a.py': ['c.py', 'a.py'], 'b.py': ['a.py', 'absent.py'], 'c.py': ['b.py'] };
  const { result, files } = implement(folder(documents(imports)), {}, BARE);
  await result;
  expect(files('WriteCode')).toEqual(['a.py', 'b.py', 'c.py']);
});

test('the shared documents stay within their cap', async () => {
  const { result, of } = implement(folder(documents({ 'a.py': [] }, { 'Full API spec': 'GET /\n'.repeat(50_000) })));
  await result;
  expect(of('WriteCode')[0].prompt.length).toBeLessThan(10_000);
  expect(of('WriteCode')[0].prompt).toContain('Plainly.');
});

test('a review sends a file back for bounded rounds, reviews the last rewrite too, and leaves a to-do', async () => {
  const answers = {
    WriteCode: [1, 2, 3].map((n) => code(`draft = ${n}`)),
    WriteCodeReview: [faulty('First'), faulty('Second'), faulty('Third')],
  };
  const { result, of } = implement(folder(documents({ 'a.py': [] })), answers);
  expect((await result).todos).toEqual([{ file: 'app/a.py', todo: 'Third' }]);
  expect(of('WriteCode').map(({ prompt }) => /First|Second/.exec(prompt)?.[0])).toEqual([undefined, 'First', 'Second']);
  expect(of('WriteCodeReview').at(-1).prompt).toContain('draft = 3');
});

test('a summary sends back only the files with to-dos, is saved when it fails and removed when it passes', async () => {
  const dir = folder(documents(THREE));
  const saved = [];
  const passing = () => {
    saved.push(readJson(dir, SUMMARY));
    return { analysis: '', passed: true, todos: [] };
  };
  const { result, of, files } = implement(dir, { SummarizeCode: [todo('app/b.py', 'Export b'), passing] });
  expect((await result).todos).toEqual([]);
  expect(files('WriteCode').slice(3)).toEqual(['b.py']);
  expect(of('WriteCode')[3].prompt).toContain('Export b');
  expect(saved).toMatchObject([{ task_filename: `docs/task/${ID}.json`, reason: '- app/b.py: Export b' }]);
  expect(existsSync(join(dir, SUMMARY))).toBe(false);
  expect(readJson(dir, '.dependencies.json')).not.toHaveProperty([SUMMARY]);
});

test('to-dos that outlast `summarizeRounds` are in the output, and their summary is committed', async () => {
  const answers = { SummarizeCode: todo('app/a.py', 'Still wrong') };
  const { result, of } = implement(folder(documents({ 'a.py': [] })), answers, { summarizeRounds: 2 });
  expect(await result).toMatchObject({
    todos: [{ file: 'app/a.py', todo: 'Still wrong' }],
    changed: expect.arrayContaining([SUMMARY]),
  });
  expect([of('WriteCode').length, of('SummarizeCode').length]).toEqual([3, 3]);
});

test('each pair of a design and its tasks is summarized once', async () => {
  const dir = folder({ ...documents(THREE), 'docs/task/20250101000000.json': { 'Task list': ['d.py'] } });
  const { result, of } = implement(dir);
  await result;
  expect(of('SummarizeCode').map(({ prompt }) => prompt.match(/(?<=^## ).*/gm))).toEqual([
    ['app/a.py', 'app/b.py', 'app/ui/c.py'],
    ['app/d.py'],
  ]);
});

test('a reply that stays cut fails the run, and the next run writes only what is left', async () => {
  const dir = folder(documents(THREE));
  const WriteCode = ({ file }) => (file === 'a.py' ? { text: '```\nvalue = ', finish: 'length' } : code('b = 1'));
  const first = implement(dir, { WriteCode });
  await expect(first.result).rejects.toMatchObject({
    code: 'invalid_output',
    message: expect.stringContaining('app/a.py'),
  });
  expect(first.files('WriteCode').sort()).toEqual(['a.py', 'a.py', 'a.py', 'b.py']);
  expect([existsSync(join(dir, 'app/a.py')), git(dir, 'rev-list', '--all')]).toEqual([false, '']);

  const second = implement(dir);
  await second.result;
  expect(second.files('WriteCode')).toEqual(['a.py', 'ui\\c.py']);
  expect(read(dir, 'app/b.py')).toBe('b = 1\n');
});

test('a listed file behind a symbolic link fails the run before a model is called', async () => {
  const dir = folder(documents(THREE));
  symlinkSync(folder(), join(dir, 'app'));
  const { result, calls } = implement(dir);
  await expect(result).rejects.toMatchObject({ code: 'unsafe_path' });
  expect(calls).toEqual([]);
});

test("ignored documents stay out of the commit, but a model's .gitignore keeps no code out", async () => {
  const dir = folder({ ...documents({ '.gitignore': [], 'lib/a.js': [] }), '.gitignore': '.*.json' });
  const WriteCode = ({ file }) => code(file === '.gitignore' ? 'lib/' : 'export {};');
  expect((await implement(dir, { WriteCode }, BARE).result).changed).toEqual(['app/.gitignore', 'app/lib/a.js']);
});

test('listed files that are secret, ignored or not text are neither read nor written', async () => {
  const imports = { '.env': [], 'keys.py': [], 'logo.png': [], 'a.py': ['.env', 'keys.py'] };
  const dir = folder({ ...documents(imports), '.gitignore': 'keys.py', 'app/.env': 'hush', 'app/keys.py': 'hush' });
  const { result, calls, files } = implement(dir);
  expect((await result).todos).toEqual([{ file: 'app/logo.png', todo: 'Add this file yourself: it is not text.' }]);
  expect(files('WriteCode')).toEqual(['a.py']);
  expect(JSON.stringify(calls)).not.toContain('hush');
});

test('of a diagram that is too long to share, each file is shown its own class and those that its task names', async () => {
  const classes = Array.from({ length: 400 }, (_, at) => `  class Part${at} {\n    +method${at}() int\n  }`);
  const dir = folder({
    ...documents(
      { 'part_7.py': [], 'ui/part_399.py': [] },
      { 'Logic Analysis': [['ui/part_399.py', 'Has a Part300.']] },
    ),
    [`docs/system_design/${ID}.json`]: { 'Data structures and interfaces': `classDiagram\n${classes.join('\n')}` },
  });
  const { result, of } = implement(dir, {}, BARE);
  await result;
  const methods = of('WriteCode').map(({ file, prompt }) => [file, prompt.match(/method\d+/g)]);
  expect(Object.fromEntries(methods)).toEqual({
    'part_7.py': ['method7'],
    'ui/part_399.py': ['method399', 'method300'],
  });
});
