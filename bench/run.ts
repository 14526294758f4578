// Runs the same work on Rolechart and its peers, and prints the tables of docs/benchmarks.md.
// Name rows or libraries to run only those: npm run bench -- turn tool xstate rolechart
import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { median } from './peers/gauge.ts';
import { scales } from './peers/scale.ts';
import type { Soak } from './peers/soak.ts';
import { workloads } from './peers/workloads.ts';

const ROUNDS = 3;

const LIBRARIES = [
  { name: 'rolechart', title: 'Rolechart', entry: '../../dist/src/index.js' },
  { name: 'xstate', title: 'Bare XState', entry: 'xstate' },
  { name: 'agentscope', title: 'AgentScope', entry: '@agentscope-ai/agentscope/agent' },
  { name: 'vercel', title: 'Vercel `ai`', entry: 'ai' },
  { name: 'openai', title: 'OpenAI Agents', entry: '@openai/agents' },
  { name: 'langgraph', title: 'LangGraph', entry: '@langchain/langgraph' },
];

const ROWS = { ...workloads, import: { title: 'Import', unit: 'ms' } };

const named = (names: readonly string[]): ((name: string) => boolean) => {
  const given = process.argv.filter((argument) => names.includes(argument));
  return (name) => given.length === 0 || given.includes(name);
};
const isWanted = named([...Object.keys(ROWS), 'scale', 'soak']);
const takesPart = named(LIBRARIES.map(({ name }) => name));
const libraries = LIBRARIES.filter(({ name }) => takesPart(name));

function measure<Figure>(workload: string, subject = ''): Figure {
  const script = fileURLToPath(new URL('peers/measure.ts', import.meta.url));
  // Nothing of the caller's environment, so that no key and no tracing setting reaches a peer.
  const env = { OPENAI_AGENTS_DISABLE_TRACING: '1', LANGSMITH_TRACING: 'false' };
  const flags = ['--expose-gc', '--max-old-space-size=8192'];
  return JSON.parse(execFileSync(process.execPath, [...flags, script, workload, subject], { env, encoding: 'utf8' }));
}

const short = (value: number): string => value.toLocaleString('en', { maximumSignificantDigits: value < 10 ? 2 : 3 });
const line = (cells: readonly string[]): void => console.log(`| ${cells.join(' | ')} |`);

function heading(cells: readonly string[]): void {
  console.log();
  line(cells);
  line(cells.map(() => '---'));
}

function compare(workload: string, { title, unit }: { title: string; unit: string }): void {
  // In turns, so that a slow minute of the machine falls on all alike.
  const rounds = Array.from({ length: ROUNDS }, () =>
    libraries.map(({ name, entry }) => measure<number | null>(workload, workload === 'import' ? entry : name)),
  );
  const figures = libraries.map((_, at) => median(rounds.map((round) => round[at] ?? Number.NaN)));
  const cells = figures.map((figure, at) => {
    if (Number.isNaN(figure)) return 'cannot';
    if (unit === '×') return `${short(figure)}×`;
    return `${short(figure)} ${unit}${at > 0 ? ` (${short(figure / (figures[0] as number))}×)` : ''}`;
  });
  line([title, ...cells]);
}

if (Number.parseInt(process.versions.node, 10) < 24) throw new Error('The benchmark needs Node 24, as some peers do.');
console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0]?.model}`);

heading(['Work', ...libraries.map(({ title }) => title)]);
for (const [name, row] of Object.entries(ROWS)) if (isWanted(name)) compare(name, row);

if (isWanted('scale')) {
  heading(['Work', 'A tenth of the size', 'The whole', 'Ratio']);
  for (const [name, { title }] of Object.entries(scales)) {
    const rounds = Array.from({ length: ROUNDS }, () => measure<{ tenth: number; whole: number }>('scale', name));
    const [tenth, whole] = [median(rounds.map(({ tenth }) => tenth)), median(rounds.map(({ whole }) => whole))];
    line([title, `${short(tenth)} ms`, `${short(whole)} ms`, `${short(whole / tenth)}×`]);
  }
}

if (isWanted('soak')) {
  const { outcomes, heapsKb, handlesLeft } = measure<Soak>('soak');
  console.log(`\nOne million turns: ${JSON.stringify(outcomes)}`);
  console.log(`Heap after each 100,000, in MB: ${heapsKb.map((kb) => short(kb / 1024)).join(', ')}`);
  console.log(`Handles left: ${handlesLeft.join(', ') || 'none'}`);
}
