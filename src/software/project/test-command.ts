import { existsSync } from 'node:fs';
import { join, type ParsedPath, posix } from 'node:path';
import { keyOf, type Project, type TestCommand, type Work } from '../../../machines/software/types.ts';
import { readTexts } from './files.ts';
import { textIn } from './snapshot.ts';

export interface Language {
  source: RegExp;
  command: string;
  /** The command runs in the nearest folder that has one of these files. */
  manifests: readonly string[];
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
    manifests: [],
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
    manifests: ['pyproject.toml', 'setup.py', 'setup.cfg', 'pytest.ini', 'tox.ini'],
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
    manifests: ['go.mod'],
    testName: /_test\.go$/,
    testFor: ({ dir, name }) => posix.join(dir, `${name}_test.go`),
    advice: 'Name a test file like name_test.go, in the folder and the package of the code. Use the testing package.',
  },
  {
    source: /\.rs$/,
    command: 'cargo test --offline --no-fail-fast',
    manifests: ['Cargo.toml'],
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

export function testScriptOf(json: string | null | undefined): string | undefined {
  const { test } = scriptsOf(json ?? '');
  return typeof test === 'string' && !test.includes('no test specified') ? test : undefined;
}

const manifestIn = (dir: string, folder: string): string | undefined =>
  readTexts(dir, [posix.join(folder, 'package.json')])[0]?.text;

export const hasNpmTest = (dir: string): boolean => testScriptOf(manifestIn(dir, '.')) !== undefined;

/** From the file's own folder up to the root. */
export const foldersAbove = (path: string): string[] =>
  path
    .split('/')
    .map((_, depth, names) => names.slice(0, depth).join('/') || '.')
    .reverse();

/** The languages of the files, the commonest first. */
function languagesOf(files: readonly string[]): Language[] {
  const count = ({ source }: Language): number => files.filter((path) => source.test(path)).length;
  return LANGUAGES.filter(count).sort((a, b) => count(b) - count(a));
}

// Without node_modules, only Yarn can find the packages.
const scriptRunner = (dir: string): string => (existsSync(join(dir, '.pnp.cjs')) ? 'yarn test' : 'npm test');

const hasManifest = (dir: string, folder: string, { manifests }: Language): boolean =>
  manifests.some((name) => existsSync(join(dir, folder, name)));

/** The one command for a whole repository, if it has one. */
export function rootTestCommand({ dir, testCommand, npmTest }: Project, files: readonly string[]): TestCommand | null {
  if (testCommand) return { command: testCommand, cwd: '.' };
  const [language] = languagesOf(files);
  if (npmTest && (!language || language.command === 'node --test')) return { command: scriptRunner(dir), cwd: '.' };
  if (!language) return null;
  const manifests = language.manifests.length > 0 ? language.manifests : ['package.json'];
  const isMonorepo = files.some((path) => path.includes('/') && manifests.includes(posix.basename(path)));
  return isMonorepo && !hasManifest(dir, '.', language) ? null : { command: language.command, cwd: '.' };
}

export interface Choice extends TestCommand {
  /** What to run if the script may not be. */
  otherwise?: TestCommand;
}

/** The user's command, or that of the nearest package of each file. The one that most files have comes first. */
export async function testCommandsFor(
  { project, written }: Pick<Work, 'project' | 'written'>,
  files: readonly string[],
): Promise<Choice[]> {
  const { dir, testCommand } = project;
  if (testCommand) return [{ command: testCommand, cwd: '.' }];

  const scripts = new Map<string, Choice | undefined>();
  for (const cwd of new Set(files.flatMap(foldersAbove))) {
    const path = posix.join(cwd, 'package.json');
    const json = existsSync(join(dir, path)) ? manifestIn(dir, cwd) : undefined;
    if (!testScriptOf(json)) continue;
    // npm runs these three.
    const textOf = (text: string | null | undefined): string =>
      ['pretest', 'test', 'posttest'].flatMap((name) => scriptsOf(text ?? '')[name] ?? []).join(' && ');
    const isNew = Object.hasOwn(written, path) && textOf(json) !== textOf(await textIn(project, path));
    const script = isNew ? textOf(json) : undefined;
    scripts.set(cwd, script === 'node --test' ? { command: script, cwd } : { command: scriptRunner(dir), cwd, script });
  }

  const [main] = languagesOf(files);
  const choiceFor = (path: string): Choice | undefined => {
    const language = LANGUAGES.find(({ source }) => source.test(path));
    const folders = foldersAbove(path);
    const script = folders.map((folder) => scripts.get(folder)).find(Boolean);
    const usual = language && {
      command: language.command,
      cwd: folders.find((folder) => hasManifest(dir, folder, language)) ?? '.',
    };
    const isForNode = language ? language.command === 'node --test' : !main || /\.[cm]?[jt]sx?$/.test(path);
    if (script && isForNode) return { ...script, otherwise: script.script ? usual : undefined };
    // A page's script in a Python project is not tested apart.
    return language === main || (language && usual && hasManifest(dir, usual.cwd, language)) ? usual : undefined;
  };
  const counted = new Map<string, { choice: Choice; count: number }>();
  for (const choice of files.flatMap((path) => choiceFor(path) ?? [])) {
    const { count = 0, choice: first = choice } = counted.get(keyOf(choice)) ?? {};
    counted.set(keyOf(choice), { choice: first.otherwise ? first : choice, count: count + 1 });
  }
  return [...counted.values()].sort((a, b) => b.count - a.count).map(({ choice }) => choice);
}
