// Scores the software team beside one plain call to the same model. Both run code that the model wrote, unconfined.
//
//   OPENAI_MODEL=name npx tsx bench/humaneval.ts HumanEval.jsonl --results results.jsonl [--count 20]
//
// Each problem's result is appended as it ends, and a second run goes on from there. `--count 0` only prints the scores.
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { z } from 'zod';
import { modelFlags, wholeNumber } from '../src/cli/flags.ts';
import { modelOf } from '../src/cli/model.ts';
import { onInterrupt } from '../src/cli/signals.ts';
import { createSystem, role, team } from '../src/index.ts';
import { readCode } from '../src/model/code/code-reply.ts';
import { softwareTeam } from '../src/software/index.ts';
import { runTests } from '../src/software/project/run-tests.ts';

const FILE = 'solution.py';
const CHECK_MS = 30_000;

/** These say that the work was poor. Any other failure, such as a server that is down, stops the benchmark. */
const POOR_WORK = [
  'invalid_output',
  'tests_failed',
  'unsafe_path',
  'protected_file',
  'context_length',
  'empty',
  'blocked',
  'missing_file',
];

// The problem comes first, for the helpers that its tests call. The last line shows that nothing exited early.
const CHECK = `import json
problem = json.load(open('problem.json'))
names = {'__name__': 'solution'}
for source in (problem['prompt'], problem['code'], problem['test']):
    exec(source, names)
names['check'](names[problem['entry_point']])
print('every check passed')
`;

const Problem = z.object({ task_id: z.string(), prompt: z.string(), entry_point: z.string(), test: z.string() });

const program = new Command('humaneval')
  .argument('<problems>', 'a HumanEval file, as JSON lines')
  .requiredOption('--results <file>', 'where results are kept, as JSON lines')
  .option('--count <n>', 'only the first problems', wholeNumber(0))
  .option('--team <json>', 'options of softwareTeam', JSON.parse, { documents: false });
const flags = modelFlags(program).parse().opts();

const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line.trim()));

const requestFor = ({ prompt, entry_point }) =>
  `Write the Python file ${FILE}, with the function ${entry_point} completed.\n\n\`\`\`python\n${prompt.trim()}\n\`\`\``;

async function inFolder(work) {
  const dir = mkdtempSync(join(tmpdir(), 'rolechart-humaneval-'));
  try {
    return await work(dir);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** Runs the problem's own tests, which reach the folder only after the model is done with it. */
async function solves(dir, problem, code) {
  writeFileSync(join(dir, 'problem.json'), JSON.stringify({ ...problem, code }));
  writeFileSync(join(dir, 'hidden_check.py'), CHECK);
  const { passed, report } = await runTests(
    { dir, sourceDir: '.' },
    { command: 'python3 hidden_check.py', cwd: '.' },
    { timeoutMs: CHECK_MS, signal: new AbortController().signal },
  );
  return passed && report.endsWith('every check passed');
}

async function attempt(system, workflow, input) {
  const run = system.start(workflow, input);
  const ending = await run.result.then(
    (output) => ({ output }),
    (error) => {
      if (!POOR_WORK.includes(error.code)) throw error;
      return { failure: error.code, reason: error.message };
    },
  );
  const { calls, inputTokens, outputTokens } = await run.usage();
  return { ...ending, calls, inputTokens, outputTokens };
}

const plainCall = team({
  name: 'plain',
  roles: [
    role({
      name: 'Model',
      actions: {
        Answer: {
          on: ['Request'],
          run: async ({ message, model }) =>
            readCode(FILE, await model.call(`${message.content}\n\nAnswer with the whole file in one code block.`)),
        },
      },
    }),
  ],
});

const scorePlain = (system, problem) =>
  inFolder(async (dir) => {
    const { output, ...rest } = await attempt(system, plainCall, requestFor(problem));
    const code = output?.last.content ?? null;
    return { ...rest, code, right: code !== null && (await solves(dir, problem, code)) };
  });

const scoreTeam = (system, problem) =>
  inFolder(async (dir) => {
    const input = { dir, job: 'build', request: requestFor(problem) };
    const { output: _, ...rest } = await attempt(system, softwareTeam(flags.team), input);
    const code = existsSync(join(dir, FILE)) ? readFileSync(join(dir, FILE), 'utf8') : null;
    return { ...rest, code, right: code !== null && (await solves(dir, problem, code)) };
  });

function printScores(results) {
  console.log(`\n${JSON.stringify(results[0]?.settings)}\n`);
  console.log(
    '| | Solved | Right code, but the run failed | Wrong code, and the run succeeded | Calls | Tokens in | Tokens out |',
  );
  console.log('|---|---|---|---|---|---|---|');
  for (const [side, title] of Object.entries({ plain: 'One plain call', team: 'The team' })) {
    const sum = (value) => results.reduce((total, result) => total + Number(value(result[side])), 0);
    const cells = [
      `${sum(({ right, failure }) => right && !failure)} of ${results.length}`,
      sum(({ right, failure }) => right && Boolean(failure)),
      sum(({ right, failure }) => !right && !failure),
      ...['calls', 'inputTokens', 'outputTokens'].map((key) => sum((each) => each[key]).toLocaleString('en-US')),
    ];
    console.log(`| ${title} | ${cells.join(' | ')} |`);
  }
}

async function scoreMissing(results) {
  const problems = z.array(Problem).parse(linesOf(program.args[0])).slice(0, flags.count);
  const missing = problems.filter(({ task_id }) => !results.some(({ id }) => id === task_id));
  if (missing.length === 0) return;

  const model = await modelOf(flags);
  const settings = { model: model.name, temperature: flags.temperature, maxTokens: flags.maxTokens, team: flags.team };
  if (results.some((result) => JSON.stringify(result.settings) !== JSON.stringify(settings))) {
    throw new Error(`${flags.results} holds results of other settings. Name another file.`);
  }
  const system = createSystem({ model });
  const stopListening = onInterrupt(() => void system.stop());
  try {
    for (const problem of missing) {
      const plain = await scorePlain(system, problem);
      const result = { id: problem.task_id, settings, plain, team: await scoreTeam(system, problem) };
      appendFileSync(flags.results, `${JSON.stringify(result)}\n`);
      results.push(result);
      const verdict = ({ right, failure }) => `${right ? 'right' : 'wrong'}${failure ? ` (${failure})` : ''}`;
      console.log(`${result.id}: plain ${verdict(result.plain)}, team ${verdict(result.team)}`);
    }
  } finally {
    await system.stop();
    stopListening();
  }
}

const results = existsSync(flags.results) ? linesOf(flags.results) : [];
await scoreMissing(results).catch((error) => {
  console.error(`Stopped: ${error.message}`);
  process.exitCode = 1;
});
if (results.length > 0) printScores(results);
