import { readdir } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import type { AnyStateMachine } from 'xstate';
import { isMachine } from '../../runtime/xstate/internals.ts';

const FOLDER = new URL('../../../machines/', import.meta.url);

/** `.ts` in the source, and `.js` in the build. */
const EXTENSION = extname(import.meta.url);

/** Every chart that Rolechart ships, by the name of its file. A file's second chart has its export's name after that. */
export async function builtinCharts(): Promise<Map<string, AnyStateMachine>> {
  const charts = new Map<string, AnyStateMachine>();
  for (const file of (await readdir(FOLDER, { recursive: true })).filter((name) => name.endsWith(EXTENSION))) {
    const name = /^software.team\./.test(file) ? 'software-team' : basename(file, EXTENSION);
    for (const [exported, value] of Object.entries(await import(new URL(file, FOLDER).href))) {
      if (isMachine(value)) charts.set(charts.has(name) ? `${name}-${exported}` : name, value);
    }
  }
  return new Map([...charts].sort(([a], [b]) => a.localeCompare(b)));
}
