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
  ['an edit of part of a line', edit('a = 1\n', 'a = 2\n')],
  ['an edit of an edit', edit('a = 1\n', 'a = 3\n') + edit('a = 3\n', 'a = 2\n')],
  ['a draft in the reasoning', `<think>\n${edit('nope\n', '')}</think>\n${edit('a = 1\n', 'a = 2\n')}`],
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
  [edit('x = 1\n', 'x = 2\n'), /not in the file/],
  [edit('f();\n', 'g();\n'), /more than once/],
  [edit('', 'g();\n'), /is empty/],
  [edit(FILE, ''), /leave a.js empty/],
  [`${edit('a = 1\n', 'a = 2\n')}<<<<<<< SEARCH\nf();\n=======\n`, /Edit 2 of a.js is incomplete/],
  ['let a = 1;\n=======\nlet a = 2;\n>>>>>>> REPLACE', /incomplete/],
  ['<<<<<<< SEARCH\nlet a = 1;\n>>>>>>> REPLACE', /one ======= line/],
  [edit('let a = 1;\n', 'let a = 2;\n=======\n'), /one ======= line/],
  [edit('let a = 1;\n', '// ... existing code ...\n'), /elided/],
  [`b.js\n${edit('a = 1\n', 'a = 2\n')}`, /another file/],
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
