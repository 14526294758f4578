import { expect, test } from 'vitest';
import { readChange } from '../../src/model/code/edit-reply.ts';
import { instructions } from '../../src/software/prompt.ts';

const edit = (search, replacement) => `<<<<<<< SEARCH\n${search}=======\n${replacement}>>>>>>> REPLACE\n`;
const change = (current, text, file = 'a.js') => readChange(file, current, { text, finish: 'stop' });
const FILE = 'let max = 10;\nlet a = 1;\nf();\nf();\n';

test.each([
  ['a bare edit', edit('let a = 1;\n', 'let a = 2;\n')],
  [
    'a fenced edit with prose and CRLF',
    `Fix:\na.js\n\`\`\`js\n${edit('let a = 1;\n', 'let a = 2;\n')}\`\`\`\nDone.`.replaceAll('\n', '\r\n'),
  ],
  ['an indented edit', edit('let a = 1;\n', 'let a = 2;\n').replace(/^/gm, '  ')],
  ['an edit of an edit', edit('let a = 1;\n', 'let a = 3;\n') + edit('let a = 3;\n', 'let a = 2;\n')],
  ['a draft in the reasoning', `<think>\n${edit('nope\n', '')}</think>\n${edit('let a = 1;\n', 'let a = 2;\n')}`],
  ['the whole file', `\`\`\`js\n${FILE.replace('a = 1', 'a = 2')}\`\`\``],
])('%s changes the file', (_, reply) => {
  expect(change(FILE, reply)).toBe(FILE.replace('a = 1', 'a = 2'));
});

test('an edit changes nothing but its own lines', () => {
  expect(change('a\nb\nc', edit('c\n', '$& d\n'))).toBe('a\nb\n$& d');
  expect(change('a\nb\nc\n', edit('a\n', ''))).toBe('b\nc\n');
  expect(change('ab\na\n', edit('a\n', 'c\n'))).toBe('ab\nc\n');
  expect(change('', edit('', 'a\n'))).toBe('a\n');
});

test('a title underlined like the divider can be edited', () => {
  expect(change('Install\n=======\nx\n', edit('Install\n=======\n', 'Upgrade\n=======\n'), 'a.rst')).toBe(
    'Upgrade\n=======\nx\n',
  );
});

test.each([
  [edit('let b = 1;\n', 'x\n'), /edit 1 of a.js.*"let b = 1;".*not in the file/],
  [edit('a = 1\n', 'a = 2\n'), /not in the file/],
  [edit('let a = 1;\n', '```js\nlet a = 2;\n```\n'), /fence inside/],
  [` ${edit('let a = 1;\n', 'if (x)\n  a = 2;\n')}`, /indented/],
  [edit('f();\n', 'g();\n'), /more than once/],
  [edit('', 'g();\n'), /is empty/],
  [edit(FILE, ''), /leave a.js empty/],
  [`${edit('let a = 1;\n', 'let a = 2;\n')}<<<<<<< SEARCH\nf();\n=======\n`, /Edit 2 of a.js is incomplete/],
  ['let a = 1;\n=======\nlet a = 2;\n>>>>>>> REPLACE', /incomplete/],
  ['<<<<<<< SEARCH\nlet a = 1;\n>>>>>>> REPLACE', /one ======= line/],
  [edit('let a = 1;\n', 'let a = 2;\n=======\n'), /one ======= line/],
  [edit('let a = 1;\n', '// ... existing code ...\n'), /elided/],
  [`b.js\n${edit('let a = 1;\n', 'let a = 2;\n')}`, /another file/],
])('%j is refused with the way to mend it', (reply, reason) => {
  expect(() => change(FILE, reply)).toThrow(reason);
});

test('a placeholder or a heading that the file already has is its own', () => {
  const current = '## a.py\n# ... existing code ...\na = 1\n';
  const next = current.replace('1', '2');
  expect(change(current, `\`\`\`py\n${next}\`\`\``, 'a.py')).toBe(next);
  expect(change(current, edit(current, next), 'a.py')).toBe(next);
});

test('one function of a file is not taken for the whole file', () => {
  const current = `${'setUp();\n'.repeat(10)}function f() {\n  return 1;\n}\n`;
  expect(() => change(current, '```js\nfunction f() {\n  return 2;\n}\n```')).toThrow(/only a part/);
});

test('a file that documents edits can be written whole', () => {
  const current = `# Edits\n\n${edit('old\n', 'new\n')}`;
  expect(change(current, `\`\`\`md\n${current}More.\n\`\`\``, 'a.md')).toBe(`${current}More.\n`);
});

test('the edit that the prompt shows as its example is one that can be read', () => {
  const example = instructions('reply-change');
  const old = /SEARCH\n(.*)\n/.exec(example)[1];
  expect(change(`before\n${old}\nafter\n`, example)).toBe('before\nthe lines that take their place\nafter\n');
});

const step = (at, body = `return total + ${at}`) => `def step${at}(total):\n    """Step ${at}."""\n    ${body}\n`;
const STEPS = `import os\n\n${[1, 2, 3, 4, 5, 6].map((at) => step(at)).join('\n')}`;
const whole = (text) => change(STEPS, `\`\`\`python\n${text}\`\`\``, 'steps.py');

test.each([
  ['the imports and the changed function', `import os\n\n${step(4, 'return 0')}`, 'only a part'],
  ['a new import and the changed function', `import sys\n\n${step(4, 'return 0')}`, 'only a part'],
  ['dots for a body', STEPS.replace(step(2), 'def step2(total):\n    ...\n'), 'elided'],
  ['dots on the line of a function', STEPS.replace(step(2), 'def step2(total): ...\n'), 'elided'],
])('a whole file with %s would lose code, and is refused', (_, text, reason) => {
  expect(() => whole(text)).toThrow(reason);
});

test.each([
  ['is written anew and much shorter', 'import os\n\ndef step(total, by):\n    return total + by\n'],
  ['loses one function', STEPS.replace(step(2), '')],
  ['gains a protocol', `${STEPS}\nclass Step(Protocol):\n    def run(self):\n        ...\n`],
])('a whole file that %s is taken', (_, text) => {
  expect(whole(text)).toBe(text);
});

test('a line is not found by less than its whole indentation', () => {
  const current = 'for x in xs:\n    if x:\n        a += x\n';
  expect(() => change(current, edit('    a += x\n', '    a += x\n    b += x\n'), 'a.py')).toThrow(/not in the file/);
});

test('white space at the end of a line is a change, and at the end of a fence it is none', () => {
  expect(change('a\tb\nc\n', edit('c\n', 'c\t\n'), 'a.tsv')).toBe('a\tb\nc\t\n');
  expect(change('a\tb\nc\n', '```\na\tb\nc\t\n\t\n```', 'a.tsv')).toBe('a\tb\nc\t\n\t\n');
  expect(change('a = 1;  \n', '```js\na = 1;\n```')).toBe('a = 1;\n');
  for (const current of ['a = 1;', 'a = 1;\n\n']) expect(change(current, '```js\na = 1;\n```')).toBe(current);
});

test.each([
  '## Cause\nThe function divides by zero.\n\n## File to change\na.py\n\nStatus: FAIL',
  'Status: FAIL',
  '**Analysis**\n- half(n) divides by zero\n- use 2 instead',
  'Replace `n / 0` with `n / 2`',
  'Change n = 0 to n = 2',
  'no changes are needed (it is correct)',
  '函数除以了零\n应改为 half(n)',
  '```\nNo changes needed\n```',
  '```python\n# The file is correct as it is\n```',
  '```text\nThe function divides by zero: use n / 2\n```',
])('%j is not taken for the file', (reply) => {
  expect(() => change('def half(n):\n    return n / 0\n', reply, 'a.py')).toThrow(/no code/);
});

test.each([
  ['README.md', '# Tally\n\nIt counts.\n'],
  ['ci.yml', 'name: ci\non: push\n'],
  ['.gitignore', 'dist\n'],
])('a report does not replace %s', (file, current) => {
  expect(() => change(current, '```\nNo changes needed.\n```', file)).toThrow(/no code/);
  expect(() => change(current, '## Result\nStatus: done', file)).toThrow(/no code/);
});

test('a new title may have a line above it too', () => {
  const next = 'Text\n\n=======\nUpgrade\n=======\n';
  expect(change('Text\n', `\`\`\`\n${next}\`\`\``, 'a.rst')).toBe(next);
});

test('a long file is never replaced by a few lines, however they look', () => {
  const current = `import a;\n${Array.from({ length: 200 }, (_, at) => `step(${at});\n`).join('')}`;
  expect(() => change(current, '```js\nimport a;\nx(1);\ny(2);\n```')).toThrow(/only a part/);
});

test('a short file may shrink to a function of the same name', () => {
  const next = 'def f(xs):\n    return sum(xs)\n';
  const current = `import os\n\ndef f(values):\n${'    total += 1\n'.repeat(6)}`;
  expect(change(current, `\`\`\`py\n${next}\`\`\``, 'a.py')).toBe(next);
});

test.each([
  ['a.py', 'x = 1\n', 'x = 1\nDIFF = """\n--- a/b.c\n+++ b/b.c\n@@ -1 +1 @@\n-x = 1\n+y\n"""\n'],
  ['a.py', 'x = 1\n', 'x = 1\ndef f():\n    """\n    Returns\n    =======\n    >>> f()\n    """\n'],
  ['a.js', 'x = 1;\n', "x = 1;\n// --- SEARCH ---\nconst MARK = '<<<<<<< SEARCH';\n"],
  ['a.md', 'one\ntwo\n', 'Changes\n=======\n- one\n- two\n## Before\nslow\n## After\nfast\n'],
  ['a.yml', 'a: 1\n', 'a: 1\nsearch:\n  x: 1\nreplace:\n  x: 2\n'],
])('what only looks like an edit is written to %s', (file, current, next) => {
  expect(change(current, `\`\`\`\`\n${next}\`\`\`\``, file)).toBe(next);
  expect(change(current, edit(current, next), file)).toBe(next);
});
