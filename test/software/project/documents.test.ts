import { expect, test } from 'vitest';
import { pathsOf } from '../../../src/software/project/documents.ts';
import { readTaskList } from '../../../src/software/project/task-list.ts';
import { documents, folder, ID, open } from '../folders.ts';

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
