import { expect, test } from 'vitest';
import { pathsOf } from '../../../src/software/project/documents.ts';
import { readTaskList } from '../../../src/software/project/task-list.ts';
import { documents, folder, ID, open } from '../folders.ts';
import { start } from '../team.ts';

const TASK = `docs/task/${ID}.json`;
const DESIGN = `docs/system_design/${ID}.json`;
const clean = {
  'Required packages': ['flask'],
  'Logic Analysis': [
    ['a.py', '计算'],
    ['ui/b.py', 'Shows it'],
  ],
  'Task list': ['a.py', 'ui/b.py'],
};
const { 'Task list': list, 'Logic Analysis': rows, 'Required packages': packages } = clean;

async function listed(files) {
  const { files: found } = await readTaskList(await open(folder(files), 'implement'));
  return [...found.values()].map(({ name: _, ...file }) => file);
}

test.each([
  ['CRLF and a BOM', TASK, `\uFEFF${JSON.stringify(clean, null, 2).replaceAll('\n', '\r\n')}`],
  ['the older folder', `docs/tasks/${ID}.json`, clean],
  ['the older key', TASK, { 'Required Python packages': packages, 'Logic Analysis': rows, 'Task list': list }],
  ['refined keys', TASK, { ...clean, 'Task list': ['old.py'], 'Refined Task list': list }],
  [
    'strings for lists',
    TASK,
    { ...clean, 'Task list': "['a.py', 'ui/b.py']", 'Logic Analysis': 'a.py: 计算\nui/b.py: Shows it' },
  ],
  ['keys in another case', TASK, { required_packages: packages, 'Logic analysis': rows, 'Refined TaskList:': list }],
  ['a key that a revision added again', TASK, { 'Required Packages': ['old'], ...clean }],
  ['numbers', TASK, { ...clean, 'Task list': ['1. a.py', '2) `ui/b.py`'] }],
  ['bullets', TASK, { ...clean, 'Task list': '* **a.py**\n- [ ] ui/b.py;\n' }],
  ['marks on its rows', TASK, { ...clean, 'Logic Analysis': '1. `a.py`: 计算\n\n - **ui/b.py**: Shows it' }],
  ['rows without case or folder', TASK, { ...clean, 'Logic Analysis': { 'A.py': '计算', 'b.py': 'Shows it' } }],
  [
    'rows as modules, or from the root',
    TASK,
    { ...clean, 'Logic Analysis': { 'app/a.py': '计算', 'ui.b': 'Shows it' } },
  ],
  ['backslashes, repeats and folders', TASK, { ...clean, 'Task list': ['./a.py', 'ui/', 'ui\\b.py', 'a.py'] }],
])('a task document with %s reads as a clean one', async (_, path, content) => {
  const expected = await listed({ '.src_workspace': 'app', [TASK]: clean });
  expect(expected).toMatchObject([
    { path: 'app/a.py', description: '计算', needs: [] },
    { path: 'app/ui/b.py', needs: ['app/a.py'] },
  ]);
  expect(await listed({ '.src_workspace': '\uFEFFapp\r\n', [path]: content })).toEqual(expected);
});

test.each([
  [{ [TASK]: '{"Task list": [' }, `${TASK}: it is not valid JSON`],
  [{ [TASK]: [] }, `${TASK}: expected a JSON object`],
  [{ [TASK]: { 'Refined Task list': 7 } }, `${TASK}: "Refined Task list": expected a list of file names`],
  [{ [TASK]: { 'Shared Knowledge': '' } }, `${TASK}: "Task list"`],
  [{ [TASK]: { ...clean, 'File dependencies': { 'a.py': 1 } } }, '"File dependencies" > "a.py"'],
  [{ [TASK]: { 'Task list': ['../../x.py'] } }, `${TASK}: "Task list": The path "../../x.py" is refused`],
  [{ [TASK]: clean, [DESIGN]: { 'File list': 7 } }, `${DESIGN}: "File list"`],
  [{ [TASK]: clean, '.src_workspace': '../up' }, '.src_workspace: The path "../up" is refused'],
  [{ [TASK]: clean, '.dependencies.json': { 'a.py': [1] } }, '.dependencies.json: "a.py"'],
  [
    { [TASK]: { 'Task list': list, 'Logic Analisys': rows } },
    '"Logic Analisys" is not a key. Did you mean "Logic Analysis"',
  ],
  [{ [TASK]: { ...clean, 'task list': ['c.py'] } }, '"Task list" is there twice'],
  [{ [TASK]: { 'Task list': ['a.py (the entry point)'] } }, 'expected only one file\'s name in "a.py (the'],
  [{ [TASK]: { 'Task list': ['a.py, b.py'] } }, "expected only one file's name"],
  [{ [TASK]: { 'Task list': ['1. intro.md', 'a.py'] } }, 'write "./1. intro.md"'],
  [{ [TASK]: clean, 'docs/system_design/design.json': {} }, 'design.json: it would not be read'],
  [{ [TASK]: clean, 'docs/task/2.json.txt': clean }, 'Name it 2.json'],
  [{ [TASK]: '' }, `nothing to implement: expected files in the "Task list" of ${TASK}`],
])('a broken document gets a message that names the file and the field (%#)', async (files, message) => {
  await expect(listed(files)).rejects.toThrow(message);
});

test.each([
  [
    'the keys of .dependencies.json',
    { '.dependencies.json': { 'tests\\t.py': [], 'game\\ui\\b.py': ['gone'] } },
    'game',
  ],
  ['the files that exist', { 'code/a.py': '' }, 'code'],
  ['files in the root', { 'a.py': '' }, '.'],
  ['the name in the PRD', { [`docs/prds/${ID}.json`]: { 'Project Name': 'snake game' } }, 'snake_game'],
  ["the folder's own name", {}, 'my_projé'],
])('the source folder is found by %s', async (_, files, sourceDir) => {
  expect(await open(folder({ [TASK]: clean, ...files }), 'implement')).toMatchObject({ sourceDir });
});

test('with an empty task document, the design shows the source folder', async () => {
  const files = { [TASK]: '', [DESIGN]: { 'File list': ['a.py'] }, '.dependencies.json': { 'cloud\\a.py': [] } };
  expect(await open(folder(files))).toMatchObject({ id: ID, sourceDir: 'cloud' });
});

test('an empty task document beside a full one is passed over', async () => {
  const files = { ...documents({ 'a.py': [] }), 'docs/task/20250101000000.json': '' };
  expect(await open(folder(files), 'implement')).toMatchObject({ id: ID });
});

test('a design with another id is found through .dependencies.json', async () => {
  const dir = folder({
    [TASK]: clean,
    'docs/system_design/1.json': { 'Implementation approach': 'Linked' },
    '.dependencies.json': { [TASK]: ['docs\\system_design\\1.json'] },
  });
  const { documents: found } = await readTaskList(await open(dir, 'implement'));
  expect(found[0].design.value['Implementation approach']).toBe('Linked');
});

test('a project with the older folder names keeps to them', () => {
  expect(pathsOf(folder({ [`docs/tasks/${ID}.json`]: clean }), 'summary', ID)).toEqual({
    json: `docs/code_summaries/${ID}.json`,
    markdown: `resources/code_summaries/${ID}.md`,
  });
});

test('names that only look marked are kept', async () => {
  const names = ['__init__.py', '-x.js', '[id].js', 'v1.2 notes.md', '01.md', 'Next.js app/a.js', './1. intro.md'];
  const files = await listed({
    '.src_workspace': '.',
    [TASK]: { 'Task list': names },
    [`docs/task/${ID} copy.json`]: '',
  });
  expect(files.map(({ path }) => path)).toEqual(names.map((name) => name.replace('./', '')));
});

test('a task is found in one cell or on several lines, and imports under other spellings', async () => {
  const task = {
    'Task list': ['src/a.py', 'src/b.py', 'tests/b.py'],
    'Logic Analysis': 'a.py - counts\nsrc/b.py: Shows\n  the count\nlib/src/b.py: Another',
    'File dependencies': { 'SRC/b.py': ['a'], 'tests/b.py': '- src.b' },
  };
  expect(await listed({ '.src_workspace': '.', [TASK]: task })).toMatchObject([
    { description: 'a.py - counts', needs: [] },
    { description: 'Shows\n  the count', needs: ['src/a.py'] },
    { description: '', needs: ['src/b.py'] },
  ]);
});

const implement = (name) => {
  const task = { 'Task list': ['a/words.py', 'b/words.py'], 'Logic Analysis': [[name, 'Counts.']] };
  const dir = folder({ '.src_workspace': '.', [TASK]: task });
  return start({ dir, job: 'implement' }, {}, { review: false, summarizeRounds: 0 });
};

test.each(['words.py', 'a/word.py', 'a/words.js', 'The module words.py'])(
  'no file is written without its task while the row %j may be that task',
  async (name) => {
    const { result, calls } = implement(name);
    await expect(result).rejects.toMatchObject({ code: 'invalid_document', message: expect.stringContaining(name) });
    expect(calls).toEqual([]);
  },
);

test('a row that is like no listed file is reported', async () => {
  expect((await implement('Counter').result).todos).toEqual([{ file: TASK, todo: expect.stringContaining('Counter') }]);
});

test('a path that repeats the source folder does not make a second copy of its file', async () => {
  const dir = folder({ ...documents({ 'app/a.py': [] }), 'app/a.py': 'a = 1' });
  await expect(start({ dir, job: 'implement' }).result).rejects.toThrow('"app/a.py" would be app/app/a.py');
});
