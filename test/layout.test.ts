import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

const LAYERS = [
  'examples/',
  'src/index.ts',
  ...[
    'cli',
    'http',
    'cluster',
    'testing',
    'inspect',
    'software',
    'workflows',
    'roles',
    'sqlite',
    'ai-sdk',
    'model',
  ].map((folder) => `src/${folder}/`),
  'src/runtime/system.ts',
  ...'runs triggers scope core charts replay env supervisor store journal xstate base api'
    .split(' ')
    .map((folder) => `src/runtime/${folder}/`),
  'machines/',
];

const root = new URL('../', import.meta.url);
const layerOf = (path) => LAYERS.findIndex((layer) => path.startsWith(layer));

const imports = ['examples', 'src', 'machines']
  .flatMap((folder) =>
    readdirSync(new URL(folder, root), { recursive: true }).map((name) => `${folder}/${name.replaceAll('\\', '/')}`),
  )
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [
      ...readFileSync(new URL(file, root), 'utf8').matchAll(
        /(?:^(?:import|export|\})[^'\n]*?from |^import |\bimport\()'([^']+)'/gm,
      ),
    ].map(([, specifier]) => ({
      file,
      specifier,
      target: specifier.startsWith('.') ? posix.join(file, '..', specifier) : undefined,
    })),
  );

test('imports point down the layout only', () => {
  const relative = imports.filter(({ target }) => target?.endsWith('.ts'));
  expect(relative.length).toBeGreaterThan(300);
  expect(relative.filter(({ file, target }) => layerOf(file) < 0 || layerOf(target) < layerOf(file))).toEqual([]);
});

test('charts import nothing but XState and each other', () => {
  expect(
    imports.filter(({ file, target, specifier }) => file.startsWith('machines/') && !target && specifier !== 'xstate'),
  ).toEqual([]);
});

test("XState's insides and event names are used in one folder", () => {
  const insides = /['`/^]xstate\\?\.[a-z(]|\._(parent|relay|send|stop|snapshot|transitions)\b|\bactionExecutor\b/;
  const users = [...new Set(imports.map(({ file }) => file))].filter(
    (file) => file.startsWith('src/') && insides.test(readFileSync(new URL(file, root), 'utf8')),
  );
  expect(new Set(users.map((file) => posix.dirname(file)))).toEqual(new Set(['src/runtime/xstate']));
});

test('the server and the command line use no class of the runtime that drives a run', () => {
  const isOutside = ({ file }) => /^src\/(http|cli)\//.test(file);
  const drives = ({ target }) =>
    /runtime\/(runs\/(registry|active-run)|core\/session|journal\/writer)/.test(target ?? '');
  expect(imports.filter(isOutside).filter(drives)).toEqual([]);
});

test("only examples import 'rolechart', and they reach into no source", () => {
  const isExample = (path) => path.startsWith('examples/');
  expect(imports.filter(({ file, specifier }) => !isExample(file) && /^rolechart($|\/)/.test(specifier))).toEqual([]);
  expect(imports.filter(({ file, target }) => isExample(file) && target && !isExample(target))).toEqual([]);
});

test("import 'rolechart' loads no database, git, server, command-line, cron or OpenAI code", () => {
  const hook = `import { writeSync } from 'node:fs';
    export function resolve(specifier, context, next) { writeSync(1, specifier + '\\n'); return next(specifier, context); }`;
  const program = `import { createRequire, register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    await import('./src/index.ts');
    const required = Object.keys(createRequire(import.meta.url).cache);
    console.log(required.filter((path) => /node_modules.croner/.test(path)).map(() => 'croner').join());`;
  const flags = ['--import', 'tsx', '--input-type', 'module', '--eval', program];
  const loaded = execFileSync(process.execPath, flags, { cwd: root, encoding: 'utf8' }).split('\n');
  const packages = new Set(loaded.filter((specifier) => /^[@a-z]/.test(specifier) && !/^(node|file):/.test(specifier)));
  expect(packages).toContain('xstate');
  expect([...packages].filter((name) => !/^(xstate|rxjs|zod|p-limit|yocto-queue)($|\/)/.test(name))).toEqual([]);
});
