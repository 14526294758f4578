import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCode } from '../../src/model/code/code-reply.ts';
import cases from '../cases/code-replies.json' with { type: 'json' };

const REASONS = { truncated: /cut off/, elided: /elided/, 'no code': /no code/, ambiguous: /ambiguous/ };
const read = (file, text) => readCode(file, { text, finish: 'stop' });
const fenced = (tag, body, mark = '```') => `${mark}${tag}\n${body}${mark}\n`;
const PY = 'def mean(values):\n    return sum(values) / len(values)\n';
const README = '# Tally\n\nInstall:\n\n```\nnpm install\n```\n\nUse:\n\n```js\ntally();\n// ...\n```\n';
const DOCSTRING = 'PROMPT = """\nAnswer so:\n```\n42\n```\n"""\n';

test.each(cases)('$id: $why', ({ filename, reply, finishReason, expect: expected }) => {
  const result = () => readCode(filename, { text: reply, finish: finishReason });
  if (expected.reject) expect(result).toThrow(REASONS[expected.reject]);
  else expect(result()).toBe(expected.content);
});

test.each([
  ['a tilde fence', fenced('python', PY, '~~~')],
  ['no tag', fenced('', PY)],
  ['an unknown tag', fenced('Code', PY)],
  ['a file name in the tag', fenced('python title="stats.py"', PY) + fenced('python title="b.py"', 'b = 1\n')],
  ['a fence in a list', `1. Save this:\n\n${fenced('py', PY).replace(/^/gm, '   ')}`],
  ['a closing fence too many', `${fenced('python', PY)}\`\`\``],
  ['a heading with a caption', fenced('python', `## Code: pkg/stats.py\n\n${PY}`)],
  [
    'other files around it',
    `**a.py**\n${fenced('py', 'a = 1\n')}**stats.py**\n${fenced('py', PY)}**b.py**\n${fenced('py', 'b = 1\n')}`,
  ],
  ['its test after it', `${fenced('py', PY)}\nAnd in test_stats.py:\n${fenced('py', 'assert True\n')}`],
  ['untagged output', `${fenced('py', PY)}Result:\n${fenced('', '2.0\n')}`],
  ['an example in Chinese', `代码如下：\n${fenced('python', PY)}\n使用示例：\n${fenced('python', 'mean([1])\n')}`],
  ['an example in Finnish', `${fenced('python', PY)}\nNäin:\n${fenced('python', 'from stats import mean\n')}`],
  ['an excerpt of it', `${fenced('py', PY)}\nNote:\n${fenced('py', 'sum(values)\n')}`],
  ['the faulty line before it', `Wrong:\n${fenced('py', 'return 0\n')}\nThe new stats.py:\n${fenced('py', PY)}`],
  ['reasoning that only closes', `Draft:\n${fenced('py', 'x = 1\n')}</think>\n\n${fenced('py', PY)}`],
  ['a BOM and an end token', `\uFEFF${fenced('py', PY).trim()}<|im_end|>`],
])('the file is found in a reply with %s', (_, reply) => {
  expect(read('stats.py', reply)).toBe(PY);
});

test.each([
  ['README.md', 'markdown', README],
  ['README.md', '', README],
  ['prompt.py', 'python', DOCSTRING],
  ['doc.py', 'python', 'def f():\n    """\n    ```python\n    f()\n    ```\n    """\n'],
  ['stats.py', 'python', `# stats.py\n${PY}`],
  ['a.md', 'md', '# Times\n\n```\n\n12 ms\n```\n\nFast.\n'],
  ['stats.py', 'python', '""" stats.py\n"""\n# ...and then some more\nx = 1\n'],
  ['ci.yml', 'yaml', 'name: ci.yml\non: push\n'],
  ['a.ts', 'ts', '/**\n * // ...\n */\nf();\n'],
  ['.dockerignore', '', '.dockerignore\nnode_modules\n'],
  ['requirements.txt', 'text', 'flask==3.0\n'],
  [
    'a.js',
    'js',
    'const a = [\n  ...rest,\n];\n// Other methods\n// Wait for it...\nconst b = "// ... existing code ...";\n',
  ],
])('%s is kept exactly, fenced as "%s" or bare', (file, tag, body) => {
  expect(read(file, `Here it is:\n\n${fenced(tag, body)}\nAnything else?`)).toBe(body);
  expect(read(file, body)).toBe(body);
});

test('a file-name comment is dropped where it would break the file', () => {
  expect(read('package.json', fenced('json', '// package.json\n{}\n'))).toBe('{}\n');
  expect(read('run.sh', fenced('sh', '# run.sh\n#!/bin/sh\n'))).toBe('#!/bin/sh\n');
});

test.each([
  ['a.ts', '// ...'],
  ['a.ts', '...'],
  ['a.ts', '// ... existing code'],
  ['a.ts', '// Rest of the code remains the same'],
  ['a.ts', '// other methods...'],
  ['a.ts', 'function b() { /* … */ }'],
  ['a.tsx', '{/* ... rest of the component */}'],
  ['a.py', '# the rest is unchanged'],
  ['a.py', '# (implementation omitted for brevity)'],
  ['a.py', '...  # other methods stay as they were'],
  ['a.py', '# 其余代码保持不变'],
  ['a.py', '# el resto del código sigue igual'],
  ['a.go', '// Der Rest bleibt unverändert'],
  ['a.html', '<!-- existing content unchanged -->'],
  ['a.md', '[Rest of the document unchanged]'],
])('in %s, %j is an elision', (file, line) => {
  expect(() => read(file, fenced('', `x = 1\n  ${line}\n`))).toThrow(/elided/);
});

test.each([
  ['a refusal in Chinese', '我需要更多信息才能编写这个文件。', /no code/],
  ['a question in German', 'Welche Datenbank soll main() verwenden?', /no code/],
  ['bare code with chat after it', `${PY}\nThis computes the mean.`, /no code/],
  ['only a shell block', fenced('bash', 'pip install stats\n'), /no code/],
  ['only another file', fenced('python', '## game.py\nx = 1\n'), /no code/],
  ['an empty block', fenced('python', ''), /no code/],
  ['a diff', fenced('', '--- a/stats.py\n+++ b/stats.py\n@@ -1 +1 @@\n-a\n+b\n'), /diff/],
  ['the file in two parts', `stats.py\n${fenced('py', PY)}\nThen add:\n${fenced('py', 'x = 1\n')}`, /ambiguous/],
  ['a fence that may be inner', fenced('py', 'x = (\n```\ntext\n```\n)\n'), /ambiguous/],
])('a reply with %s is refused', (_, reply, reason) => {
  expect(() => read('stats.py', reply)).toThrow(reason);
});

test('inside a longer fence, any lines come back as they were', () => {
  const line = fc.constantFrom('```', '```js', '~~~', '', '  x = 1', '"""', '</think>x', '<think>', '# Title');
  fc.assert(
    fc.property(fc.array(line), fc.constantFrom('a.md', 'a.py', 'a.ts'), (lines, file) => {
      const body = ['start', ...lines, 'end', ''].join('\n');
      expect(read(file, `Here it is:\n\n${fenced('', body, '````')}\nDone.`)).toBe(body);
    }),
    { seed: 1 },
  );
});
