// The Engineer's speed and prompt sizes, with a scripted model: npx tsx bench/engineer.ts
// Files, git and the runtime are real. It exits with 1 if a limit is missed.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSystem } from '../src/index.ts';
import { softwareTeam } from '../src/software/index.ts';
import { scripted } from '../src/testing/scripted.ts';

const LATENCY_MS = 500;
const LAYERS = 4;
const FILE_CHARS = 4096;
const WRITING_ONLY = { review: false, summarizeRounds: 0 };

const root = mkdtempSync(join(tmpdir(), 'rolechart-bench-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));

const git = (dir, ...args) =>
  execFileSync('git', ['-c', 'user.name=Bench', '-c', 'user.email=bench@example.com', ...args], {
    cwd: dir,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();

function repository(files) {
  const dir = mkdtempSync(join(root, 'project-'));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  for (const command of [['init'], ['add', '--all'], ['commit', '-m', 'Start']]) git(dir, ...command);
  return dir;
}

function codeOf(name) {
  let text = '';
  for (let at = 0; text.length < FILE_CHARS; at++) {
    text += `export function ${name}Step${at}(order) {\n  return order.total * ${at} + order.count;\n}\n`;
  }
  return text;
}

/** Task documents for files in layers. Each file past the first layer imports two of the layer before. */
function layeredProject(count) {
  const width = count / LAYERS;
  const name = (layer, at) => `layer${layer}/part${at % width}.js`;
  const imports = Array.from({ length: count }, (_, index) => {
    const [layer, at] = [Math.floor(index / width), index % width];
    return [name(layer, at), layer === 0 ? [] : [name(layer - 1, at), name(layer - 1, at + 1)]];
  });
  const files = imports.map(([file]) => file);
  const classes = files.map((file) => `  class ${file.replace(/\W/g, '_')} {\n    +step(order: Order) number\n  }`);
  return repository({
    '.src_workspace': 'src',
    'docs/system_design/20260101120000.json': JSON.stringify({
      'Implementation approach': 'An order passes through four layers, each of which prices one part of it. '.repeat(4),
      'File list': files,
      'Data structures and interfaces': `classDiagram\n${classes.join('\n')}`,
    }),
    'docs/task/20260101120000.json': JSON.stringify({
      'Task list': files,
      'Logic Analysis': files.map((file) => [file, 'Exports step(order), which prices its part in whole cents.']),
      'File dependencies': Object.fromEntries(imports),
      'Shared Knowledge': 'ES modules. Money is in whole cents.',
    }),
  });
}

const PASSING = {
  WriteCode: ({ file }) => `\`\`\`js\n${codeOf(file.replace(/\W/g, ''))}\`\`\``,
  WriteCodeReview: () => ({ analysis: '', passed: true, problems: [] }),
  SummarizeCode: () => ({ analysis: '', passed: true, todos: [] }),
};

/** Times a run from its start to its commit. */
async function measure(input, options, { latencyMs = 0, answers = PASSING } = {}) {
  const calls = [];
  const model = scripted(async ({ label, messages }) => {
    const call = { ...label, prompt: messages.map(({ content }) => content).join('') };
    calls.push(call);
    await sleep(latencyMs);
    return answers[label.action](call);
  });
  const system = createSystem({ model });
  const started = performance.now();
  const output = await system.start(softwareTeam(options), input).result;
  const ms = performance.now() - started;
  await system.stop();
  return { output, ms, calls, chars: calls.reduce((sum, { prompt }) => sum + prompt.length, 0) };
}

async function implement(count, options, latencyMs) {
  const run = await measure({ dir: layeredProject(count), job: 'implement' }, options, { latencyMs });
  const written = run.output.changed.filter((path) => path.endsWith('.js')).length;
  if (written !== count) throw new Error(`${written} of ${count} files were committed.`);
  return run;
}

/** The script knows only what its prompts show, so a search that misses the file fails the benchmark. */
async function fixOneLine() {
  const [wrong, right] = ['  return weight > 20 ? 0 : 499;', '  return weight > 20 ? 999 : 499;'];
  const files = Array.from({ length: 2000 }, (_, at) => [`src/area${at % 50}/part${at}.js`, codeOf(`part${at}`)]);
  const [target, before] = files[1234];
  const buggy = `${before}export function shippingCost(weight) {\n${wrong}\n}\n`;
  const dir = repository({ ...Object.fromEntries(files), [target]: buggy });
  const calling = (name, given) => ({ text: '', toolCalls: [{ id: name, name, arguments: given }] });
  const answers = {
    ...PASSING,
    WriteCodePlanAndChange({ prompt }) {
      const [, path, line] = /(src\/area\d+\/part\d+\.js)\n(\d+)\|/.exec(prompt) ?? [];
      if (!path) return calling('search', { pattern: 'shippingCost' });
      if (!prompt.includes(wrong)) return calling('read', { path, from: Number(line), to: Number(line) + 20 });
      if (!prompt.includes(right)) return calling('edit', { path, old: wrong, new: right });
      return { steps: ['Charge for heavy parcels.'], files: [] };
    },
  };
  const request = 'Shipping is free for an order that is heavier than 20 kg. Its cost should be 999 cents.';
  const run = await measure({ dir, job: 'fix', request }, {}, { answers });
  if (readFileSync(join(dir, target), 'utf8') !== buggy.replace(wrong, right)) throw new Error('The fix is wrong.');
  return { ...run, touched: git(dir, 'diff', '--name-only', 'HEAD~').split('\n').length };
}

const shown = (value) => value.toLocaleString('en-US', { maximumFractionDigits: 2 });

function row(work, value, unit, limit, detail) {
  if (value > limit) process.exitCode = 1;
  const bound = limit === undefined ? '' : `${shown(limit)}${unit}${value > limit ? ', MISSED' : ''}`;
  console.log(`| ${work} | ${shown(value)}${unit} | ${bound} | ${detail} |`);
}

function timeRow(work, { ms }, callsInLine, limit) {
  const critical = callsInLine * LATENCY_MS;
  row(work, ms / critical, '×', limit, `${shown(ms / 1000)} s against ${critical / 1000} s`);
}

console.log('| Work | Measured | Limit | Detail |\n|---|---|---|---|');
const twenty = await implement(20, WRITING_ONLY, LATENCY_MS);
timeRow('20 files: wall time against the critical path', twenty, LAYERS, 1.3);
timeRow('The same, with review and summary', await implement(20, {}, LATENCY_MS), 2 * LAYERS + 1, 1.3);
timeRow('The same, one file at a time', await implement(20, { ...WRITING_ONLY, concurrency: 1 }, LATENCY_MS), LAYERS);

// The code alone: a real prompt of that kind would hold the documents and the instructions too.
const everyEarlierFile = (FILE_CHARS * 20 * 19) / 2;
const sizes = (a, b) => `${shown(a)} against ${shown(b)} characters`;
const share = twenty.chars / everyEarlierFile;
row('20 files: prompts against sending every earlier file', share, '×', 1 / 3, sizes(twenty.chars, everyEarlierFile));
const many = await implement(200, WRITING_ONLY, 0);
row('200 files: prompts against those of 20', many.chars / twenty.chars, '×', 12, sizes(many.chars, twenty.chars));
row('200 files: time beside the model', many.ms / 1000, ' s', undefined, `${shown(many.ms / 200)} ms a file`);

const fix = await fixOneLine();
row('A one-line fix among 2,000 files: files touched', fix.touched, '', 1, `${fix.calls.length} calls`);
row('The same: time beside the model', fix.ms / 1000, ' s', 3, `${shown(fix.chars)} characters of prompts`);
