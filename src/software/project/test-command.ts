import { existsSync } from 'node:fs';
import { join, type ParsedPath, posix } from 'node:path';
import type { TestCommand } from '../../../machines/software/qa-context.ts';
import type { Project } from '../../../machines/software/types.ts';
import { readTexts } from './files.ts';

export interface Language {
  source: RegExp;
  command: string;
  /** The command runs in the folder that has this file. */
  manifest?: string;
  /** The names of test files that the command finds. */
  testName: RegExp;
  /** The usual name of the test for a code file, where the command runs in `cwd`. */
  testFor(code: ParsedPath, cwd: string): string;
  /** What it prints when it found no test, and exits with 0 all the same. */
  ranNothing?: RegExp;
  /** For the model that writes the tests. */
  advice: string;
  /** How a test imports the file with this path from the source folder, where that is the same for every test. */
  importOf?(path: string): string;
}

/** No command installs or downloads anything. */
const LANGUAGES: readonly Language[] = [
  {
    source: /\.[cm]?js$/,
    command: 'node --test',
    testName: /\.test\.[cm]?js$/,
    testFor: ({ name, ext }) => `test/${name}.test${ext}`,
    advice: 'Name a test file like test/name.test.js. Use node:test and node:assert, and the module style of the code.',
  },
  {
    source: /\.py$/,
    command: [
      'if python3 -c "import pytest" 2>/dev/null; then python3 -m pytest -q -p no:cacheprovider',
      // By itself, unittest looks only in folders that have an __init__.py.
      `else python3 -m unittest $(git ls-files -co --exclude-standard 'test_*.py' '*/test_*.py')`,
      'fi',
    ].join('; '),
    testName: /(?:^|\/)test_\w+\.py$/,
    testFor: ({ name }) => `tests/test_${name}.py`,
    ranNothing: /^Ran 0 tests/m,
    advice: 'Name a test file like tests/test_name.py. Write unittest.TestCase classes, as pytest may be absent.',
    importOf: (path) =>
      `from ${path.replace(/^src\/(?=.*\/)|(?:\/__init__)?\.py$/g, '').replaceAll('/', '.')} import ...`,
  },
  {
    source: /\.go$/,
    command: 'GOPROXY=off GOTOOLCHAIN=local go test ./...',
    manifest: 'go.mod',
    testName: /_test\.go$/,
    testFor: ({ dir, name }) => posix.join(dir, `${name}_test.go`),
    advice: 'Name a test file like name_test.go, in the folder and the package of the code. Use the testing package.',
  },
  {
    source: /\.rs$/,
    command: 'cargo test --offline',
    manifest: 'Cargo.toml',
    testName: /(?:^|\/)tests\/\w+\.rs$/,
    testFor: ({ name }, cwd) => posix.join(cwd, `tests/${name}.rs`),
    advice: 'Name a test file like tests/name.rs, beside Cargo.toml. It can use only what the crate exports.',
  },
];

export const languageRunBy = (command: string): Language | undefined =>
  LANGUAGES.find((language) => language.command === command);

/** The scripts of a package.json, if it has any. */
export function scriptsOf(json: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(json).scripts);
  } catch {
    return {};
  }
}

export function hasNpmTest(dir: string): boolean {
  const { test } = scriptsOf(readTexts(dir, ['package.json'])[0]?.text ?? '');
  return typeof test === 'string' && !test.includes('no test specified');
}

/** The user's command, or the one for the language that most of the files are in. Never one that a model wrote. */
export function chooseTestCommand(project: Project, files: readonly string[]): TestCommand | null {
  const { dir, sourceDir, testCommand, npmTest } = project;
  if (testCommand) return { command: testCommand, cwd: '.' };

  const count = ({ source }: Language): number => files.filter((path) => source.test(path)).length;
  const [language] = LANGUAGES.filter(count).sort((a, b) => count(b) - count(a));
  if (npmTest && (!language || language.command === 'node --test')) return { command: 'npm test', cwd: '.' };
  if (!language) return null;
  const { command, manifest } = language;
  return { command, cwd: manifest && existsSync(join(dir, sourceDir, manifest)) ? sourceDir : '.' };
}
