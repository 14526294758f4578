// What durability costs on SQLite, beside LangGraph's checkpointer. Each figure comes from a process of its own.
// (cd bench && npm install) && npx tsx bench/durable.ts [disk] [speed] [opening] [idle]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const wanted = (name: string): boolean => process.argv.length === 2 || process.argv.includes(name);
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

function inFolder<Result>(work: (measure: (...args: (string | number)[]) => Record<string, number>) => Result): Result {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-bench-'));
  const script = fileURLToPath(new URL('durable/measure.ts', import.meta.url));
  // Nothing of the caller's environment, so that no key and no tracing setting reaches LangGraph.
  const env = { LANGSMITH_TRACING: 'false', TMPDIR: tmpdir() };
  const flags = ['--expose-gc', '--import', 'tsx', script, join(folder, 'runs.db')];
  try {
    return work((...args) =>
      JSON.parse(execFileSync(process.execPath, [...flags, ...args.map(String)], { env, encoding: 'utf8' })),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const talk = (who: string, turns: number, sync: string) => inFolder((measure) => measure(who, turns, sync));

if (wanted('disk')) {
  for (const who of ['rolechart', 'langgraph']) {
    console.log(`1,000 turns of 1 KB, ${who}: ${(talk(who, 1000, 'normal').bytes / 1e6).toFixed(2)} MB on disk`);
  }
}
for (const sync of wanted('speed') ? ['normal', 'full'] : []) {
  for (const [shape, turns] of [
    ['one conversation of 200 turns', 200],
    ['conversations of 5 turns', 5],
  ] as const) {
    const rounds = Array.from({ length: ROUNDS }, () =>
      ['rolechart', 'langgraph'].map((who) => talk(who, turns, sync)),
    );
    const [ours, theirs] = [0, 1].map((at) => median(rounds.map((round) => round[at].perSecond)));
    const [ourCpu, theirCpu] = [0, 1].map((at) => median(rounds.map((round) => round[at].cpuMs)));
    console.log(
      `Turns a second, sync ${sync}, ${shape}: ${ours.toFixed(0)} against ${theirs.toFixed(0)}, ` +
        `${(ours / theirs).toFixed(1)}× (by CPU time ${(theirCpu / ourCpu).toFixed(1)}×)`,
    );
  }
}
if (wanted('opening')) {
  inFolder((measure) => {
    measure('grow', 10_000);
    const rounds = Array.from({ length: ROUNDS }, () => measure('open'));
    const [ms, cpuMs] = ['ms', 'cpuMs'].map((key) => median(rounds.map((round) => round[key])).toFixed(0));
    console.log(`Opening a conversation of ${rounds[0].messages / 2} turns: ${ms} ms (${cpuMs} ms of CPU)`);
  });
}
if (wanted('idle')) {
  for (const [count, bytes] of Object.entries(inFolder((measure) => measure('idle', 100_000)))) {
    console.log(`Heap with ${count} stored conversations: ${(bytes / 1e6).toFixed(1)} MB`);
  }
}
