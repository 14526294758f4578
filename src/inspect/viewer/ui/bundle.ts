// Not a part of the package, which has only the script that this makes.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const BUNDLED = ['preact', 'diff'];

async function licenceOf(name: string): Promise<string> {
  const text = await readFile(new URL(`../../../../node_modules/${name}/LICENSE`, import.meta.url), 'utf8');
  return `/*! Includes ${name}.\n\n${text}*/`;
}

/** The page's one script. */
export async function bundle(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('main.tsx', import.meta.url))],
    banner: { js: (await Promise.all(BUNDLED.map(licenceOf))).join('\n') },
    bundle: true,
    format: 'esm',
    target: 'es2022',
    write: false,
  });
  return outputFiles.map(({ text }) => text).join('');
}
