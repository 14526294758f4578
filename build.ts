// After tsc: copies the prompts and pages into dist, and bundles the viewer's script.
import { cpSync, writeFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { bundle } from './src/inspect/viewer/ui/bundle.ts';

cpSync('src', 'dist/src', { recursive: true, filter: (path) => !/\.ts$|viewer.ui$/.test(path) });
writeFileSync('dist/src/inspect/viewer/page/main.js', await bundle());

await joinModules(resolve('dist/src/index.js'), resolve('dist/src/joined.js'));

/**
 * Node takes about a millisecond for each module, and the root export has 150. So their code goes into one file, and each
 * of them becomes a list of what that file exports for it. The other entry points then share its classes and its state.
 */
async function joinModules(entry: string, outfile: string): Promise<void> {
  const from = (folder: string, path: string): string => `./${relative(folder, path).replaceAll(sep, '/')}`;
  const keepLazy: Plugin = {
    name: 'keep-lazy',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) =>
        // A joined CommonJS file would lose its `require`, which users' bundlers must see.
        kind === 'dynamic-import' || path.endsWith('.cjs')
          ? { path: from(dirname(outfile), resolve(resolveDir, path)), external: true }
          : undefined,
      ),
  };
  // Importing a built-in module runs all its getters, which load much more of Node than we use.
  const leanBuiltins: Plugin = {
    name: 'lean-builtins',
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: 'builtin' }));
      onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => {
        const names = Object.keys(process.getBuiltinModule(path) as object);
        const read = `const read = (name) => process.getBuiltinModule('${path}')[name];
          const lazy = (name, known) => (...given) => (known ??= read(name))(...given);`;
        // Crypto takes a tenth of the whole import, and we use only its functions.
        const reader = path === 'node:crypto' ? 'lazy' : 'read';
        const exports = names.map(
          (name) => `const ${name}$ = /* @__PURE__ */ ${reader}('${name}'); export { ${name}$ as ${name} };`,
        );
        return { contents: [read, ...exports].join('\n') };
      });
    },
  };
  const options = {
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    plugins: [keepLazy, leanBuiltins],
  } satisfies BuildOptions;
  const { metafile } = await build({ ...options, entryPoints: [entry], write: false, metafile: true });
  const modules = await Promise.all(
    Object.keys(metafile.inputs)
      .filter((file) => !file.startsWith('builtin:'))
      .map(async (file, at) => {
        const names = Object.keys(await import(pathToFileURL(file).href));
        return { path: resolve(file), aliases: names.map((name) => [name, `${name}$${at}`]) };
      }),
  );
  const list = (aliases: string[][], path: string): string =>
    `export { ${aliases.map((pair) => pair.join(' as ')).join(', ')} } from '${path}';\n`;
  const contents = modules.map(({ path, aliases }) => list(aliases, from(dirname(outfile), path))).join('');
  await build({ ...options, stdin: { contents, resolveDir: dirname(outfile) }, outfile });
  for (const { path, aliases } of modules) {
    writeFileSync(
      path,
      list(
        aliases.map((pair) => pair.toReversed()),
        from(dirname(path), outfile),
      ),
    );
  }
}
