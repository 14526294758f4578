import { readdir, rm, writeFile } from 'node:fs/promises';
import { isGenerated, pictures } from './pictures.ts';

const folder = new URL('.', import.meta.url);
const files = await pictures();
for (const file of await readdir(folder)) if (isGenerated(file) && !files.has(file)) await rm(new URL(file, folder));
for (const [file, text] of files) await writeFile(new URL(file, folder), text);
