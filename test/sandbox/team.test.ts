import { expect, test } from 'vitest';
import { read, repository, write } from '../software/folders.ts';
import { calling, finished, start } from '../software/team.ts';

const TEST = `require('node:test').test('answer', () => {
  require('node:assert').equal(require('./answer.js'), require('expected'));
});
require('node:test').test('secret', () => {
  require('node:assert').throws(() => require('node:fs').readFileSync('.env'));
});
`;

test('a fix runs its commands and its tests in the sandbox, on the old code too', async () => {
  const dir = repository({ 'answer.js': 'module.exports = 0;\n', '.gitignore': 'node_modules\n.env\n' });
  write(dir, { 'node_modules/expected/index.js': 'module.exports = 42;\n', '.env': 'KEY=hunter2\n' });
  const WriteCodePlanAndChange = [
    calling(
      ['run', { command: 'cat .env; echo "module.exports = 42;" > answer.js' }],
      ['write', { path: 'answer.test.js', content: TEST }],
    ),
    finished(),
  ];
  const { result, said, results } = start(
    { dir, job: 'fix', request: 'The answer is 42' },
    { WriteCodePlanAndChange },
    { runTests: true, commands: 'sandbox', sandbox: true },
  );
  expect(await result).toMatchObject({ tests: 'passed', changed: ['answer.js', 'answer.test.js'] });
  expect(results().join()).not.toContain('hunter2');
  expect(said()).toMatch(/as they should:\nanswer\.test\.js > answer$/);
  expect(read(dir, '.env')).toBe('KEY=hunter2\n');
});
