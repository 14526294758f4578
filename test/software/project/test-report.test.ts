import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { detailsOf, failuresIn, newAmong } from '../../../src/software/project/test-report.ts';

/** What each real runner printed for a few small tests. */
const report = (runner) => readFileSync(new URL(`reports/${runner}.txt`, import.meta.url), 'utf8');

test.each([
  [
    'pytest',
    ['test_b.py::test_text[a - b]', 'test_b.py::test_text[c]]', 'test_b.py::test_fixture'],
    "\nE   AssertionError: assert not 'a - b'",
  ],
  ['unittest', ['test_breaks (test_a.Sum.test_breaks)', 'test_adds (test_a.Sum.test_adds)'], 'ValueError: No'],
  ['node-tap', ['a.test.js > sum > adds', 'a.test.js > alone'], 'Wrong'],
  ['node-spec', ['a.test.js > adds', 'a.test.js > alone'], 'Wrong'],
  ['vitest', ['b.test.mjs [ b.test.mjs ]', 'a.test.mjs > sum > adds', 'a.test.mjs > sum > takes'], 'Error: No'],
  ['jest', ['j/a.test.js > sum › adds', 'j/b.test.js > Test suite failed to run'], 'Expected: 2'],
  ['mocha', ['alone', 'sum > adds'], 'Error: No'],
  ['go', ['m > TestAdds', 'm > TestAdds/one'], 'No'],
  ['cargo', ['adds'], 'panicked'],
])('the report of %s names each failure, and says why it failed', (runner, failures, reason) => {
  expect(failuresIn(report(runner))).toEqual(failures);
  expect(detailsOf(report(runner), failures.slice(0, 1))).toEqual([expect.stringContaining(reason)]);
});

test.each([
  ['has no report', 'Segmentation fault'],
  ['names fewer than it counts', report('pytest').replace(/^ERROR test_b.*\n/m, '')],
  ['stopped at the first failure', `!!!!! stopping after 1 failures !!!!!\n${report('pytest')}`],
  ['did not build a package', `${report('go')}FAIL\tother [build failed]\n`],
  ['has an error outside its tests', `${report('vitest')}⎯⎯⎯ Unhandled Errors ⎯⎯⎯\n`],
])('output that %s excuses nothing', (_, output) => expect(failuresIn(output)).toBeUndefined());

test('an old failure excuses only one of two tests with its name', () => {
  expect(newAmong(['a', 'a', 'b'], ['a', 'c'])).toEqual(['a', 'b']);
});
