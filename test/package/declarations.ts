import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isIdentifier, isSourceFile, isVariableDeclaration } from 'typescript/ast/is';
import { API, SymbolFlags } from 'typescript/sync';
import { root, scratchFolder } from './compile.ts';

const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** Users pass these on and do not implement them, so their members are not part of the promise. */
const OPAQUE = { Store: 'interface Store { close(): Promise<void> }', Dispatcher: 'interface Dispatcher {}' };

/** The declaration of each export by its entry, and under `reached` those of the other types that they name. */
export function publicDeclarations() {
  const folder = scratchFolder();
  const emit = ['--outDir', join(folder, 'dist'), '--emitDeclarationOnly', '--noCheck', '--stripInternal'];
  spawnSync(process.execPath, [join(root, 'node_modules/typescript/bin/tsc'), ...emit], { cwd: root });
  const entries = Object.entries(exports)
    .filter(([, file]) => file.endsWith('.js'))
    .map(([path, file]) => [`rolechart${path.slice(1)}`, join(folder, file.replace(/js$/, 'd.ts'))]);
  const config = join(folder, 'tsconfig.json');
  const compilerOptions = { module: 'nodenext', noEmit: true, skipLibCheck: true };
  writeFileSync(config, JSON.stringify({ compilerOptions, files: entries.map(([, file]) => file) }));

  const api = new API({ cwd: folder });
  try {
    const { program, checker } = api.createSnapshot({ openProjects: [config] }).getConfiguredProject(config);
    const target = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    const nodesOf = (symbol) =>
      symbol.declarations
        .filter(({ path }) => path.toLowerCase().startsWith(folder.toLowerCase()))
        .map((handle) => handle.resolve())
        .filter((node) => isVariableDeclaration(node) || (node.parent && isSourceFile(node.parent)));
    const textOf = (symbol) =>
      OPAQUE[symbol.name] ??
      nodesOf(symbol)
        .map((node) => tidy(node.getText()))
        .join('\n');
    const byName = (symbols) => symbols.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(textOf);

    const exported = entries.map(([entry, file]) => {
      const module = checker.getSymbolAtLocation(program.getSourceFile(file));
      return [entry, checker.getExportsOfModule(module).map(target)];
    });
    const seen = new Set(exported.flatMap(([, symbols]) => symbols));
    const exportCount = seen.size;
    const visit = (node) => {
      const symbol = isIdentifier(node) && checker.getSymbolAtLocation(node);
      if (symbol && nodesOf(target(symbol)).length > 0) seen.add(target(symbol));
      node.forEachChild(visit);
    };
    for (const symbol of seen) if (!OPAQUE[symbol.name]) for (const node of nodesOf(symbol)) node.forEachChild(visit);
    const sections = [...exported, ['reached', [...seen].slice(exportCount)]];
    return Object.fromEntries(sections.map(([entry, symbols]) => [entry, byName(symbols)]));
  } finally {
    api.close();
  }
}

const tidy = (text) =>
  text
    .replaceAll(/\/\*\*[\s\S]*?\*\/\s*/g, '')
    .replace(/^(export )?(declare )?/, '')
    .replaceAll('    ', '  ');
