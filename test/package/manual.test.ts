import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { root, typeErrors } from './compile.ts';

const read = (path) => readFileSync(join(root, path), 'utf8');
const docs = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'visualizations/README.md', ...docs.map((name) => `docs/${name}`)];

// Their code is run, by test/recipes and test/install.
const recipes = readdirSync(join(root, 'docs/recipes')).map((name) => `recipes/${name}`);

const FENCE = /^( *)(`{3,})(\w*).*\n([\s\S]*?)^\1\2$/gm;
const proseOf = (page) => read(page).replaceAll(FENCE, '');

// They import each other, so they keep their names.
const tutorialFile = (page, code) => (page === 'docs/tutorial.md' ? /^\/\/ (\S+)/.exec(code)[1] : undefined);

test('every code block of the manual and every example compiles, and so do the type tests', () => {
  const blocks = pages.flatMap((page) =>
    [...read(page).matchAll(FENCE)]
      .filter(([, , , language]) => /^(ts|typescript|js|javascript)$/.test(language))
      .map(([, , , , code], at) => [tutorialFile(page, code) ?? `${page.replaceAll('/', '-')}-${at + 1}.ts`, code]),
  );
  expect(blocks.length).toBeGreaterThan(20);
  const wrong = ['wrong.ts', "import { role } from 'rolechart';\nrole({ name: 1 });"];
  const errors = typeErrors(Object.fromEntries([...blocks, wrong]), ['examples', 'test/package/types.ts']);
  expect(errors.filter((line) => /^\S/.test(line))).toEqual([expect.stringContaining('wrong.ts(2,')]);
});

test('every link in the manual leads to a file, and to a heading in it', () => {
  const anchorsOf = (page) =>
    [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replaceAll(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...pages, ...recipes.map((name) => `docs/${name}`)].flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? posix.join(page, '..', path) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page} ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README's table lists every page", () => {
  expect([...docs, ...recipes].filter((name) => !read('README.md').includes(`(docs/${name})`))).toEqual([]);
});

test('every type of event is in its page', () => {
  const types = [...read('src/runtime/api/events.ts').matchAll(/readonly type: ('[^;}]*')/g)].flatMap(([, names]) =>
    names.replaceAll("'", '').split(' | '),
  );
  expect(types).toContain('run.resumed');
  expect(types.filter((type) => !read('docs/events.md').includes(`\`${type}\``))).toEqual([]);
});

test('every error code is in its page', () => {
  const [declarations] = read('src/runtime/api/errors.ts').split('export class');
  const codes = [...declarations.matchAll(/[|=] '(\w+)'/g)].map(([, code]) => code);
  expect(codes).toContain('in_doubt');
  expect(codes.filter((code) => !read('docs/errors.md').includes(`\`${code}\``))).toEqual([]);
});
