// Whether one more HTTP turn of a suspended conversation costs more at 50,000 turns than at 250.
// npx tsx bench/history.ts [sqlite] [postgres]; the last needs PostgreSQL's programs.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startPostgres } from '../test/cluster/postgres.ts';

const LENGTHS = [250, Number(process.env.TURNS ?? 50_000)];
const ROUNDS = 9;
const FIGURES = { ms: 'time, ms', cpuMs: 'CPU time, ms', heapMb: 'heap held, MB', peakMb: "the process's peak, MB" };

const wanted = (name: string): boolean => process.argv.length === 2 || process.argv.includes(name);
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

function measure(place: string, ...args: (string | number)[]): Record<string, number> {
  const script = fileURLToPath(new URL('history/measure.ts', import.meta.url));
  const flags = ['--expose-gc', '--import', 'tsx', script, place, ...args.map(String)];
  return JSON.parse(execFileSync(process.execPath, flags, { encoding: 'utf8' }));
}

/** Each length has a store of its own, so that the size of the store counts too. */
function compare(name: string, places: string[]): void {
  for (const [at, place] of places.entries()) measure(place, 'grow', LENGTHS[at]);
  // In turns, so that both meet the same load.
  const rounds = Array.from({ length: ROUNDS }, () => places.map((place) => measure(place, 'turn')));
  for (const [key, title] of Object.entries(FIGURES)) {
    const [short, long] = places.map((_, at) => median(rounds.map((round) => round[at][key])));
    console.log(`${name}, ${title}: ${(long / short).toFixed(2)}× (${short.toFixed(2)} and ${long.toFixed(2)})`);
  }
}

if (wanted('sqlite')) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-bench-'));
  try {
    compare(
      'SQLite',
      LENGTHS.map((length) => join(folder, `${length}.db`)),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}
if (wanted('postgres')) {
  const server = await startPostgres();
  try {
    compare('PostgreSQL', [await server.database(), await server.database()]);
  } finally {
    await server.stop();
  }
}
