import { ModelError } from '../runtime/api/errors.ts';
import type { Model, ModelRequest, ToolCall } from '../runtime/api/model.ts';

export const demoRequest =
  'Write a JavaScript command that splits a bill among people, in whole cents, so that the shares add up to the total.';

const SPLIT = `/** The shares of \`cents\` for \`people\`, which differ by at most one cent. */
export function split(cents, people) {
  if (!Number.isInteger(cents) || cents < 0) throw new RangeError('The total must be a whole number of cents.');
  if (!Number.isInteger(people) || people < 1) throw new RangeError('There must be at least one person.');
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, () => share);
}
`;

const WRONG = '  return Array.from({ length: people }, () => share);';
const RIGHT = '  return Array.from({ length: people }, (_, person) => share + (person < cents % people ? 1 : 0));';

/** The Engineer's rounds of tool calls, when the tests have failed. */
const ROUNDS: readonly (readonly Omit<ToolCall, 'id'>[])[] = [
  [
    { name: 'search', arguments: { pattern: 'function split' } },
    { name: 'read', arguments: { path: 'src/split.js' } },
  ],
  [
    { name: 'edit', arguments: { path: 'src/split.js', old: WRONG, new: RIGHT } },
    { name: 'test', arguments: {} },
  ],
];

const FILES: Readonly<Record<string, string>> = {
  'package.json': `{
  "name": "split-bill",
  "type": "module",
  "scripts": { "test": "node --test" }
}
`,
  'src/split.js': SPLIT,
  'src/cli.js': `import { split } from './split.js';

const [total, people] = process.argv.slice(2).map(Number);
try {
  for (const cents of split(Math.round(total * 100), people)) console.log((cents / 100).toFixed(2));
} catch (error) {
  console.error(\`\${error.message} Usage: node src/cli.js <total> <people>\`);
  process.exitCode = 2;
}
`,
  'test/split.test.js': `import assert from 'node:assert/strict';
import test from 'node:test';
import { split } from '../src/split.js';

test('an even bill gives equal shares', () => assert.deepEqual(split(900, 3), [300, 300, 300]));
test('the first people pay the odd cents', () => assert.deepEqual(split(1001, 3), [334, 334, 333]));
test('nobody cannot pay', () => assert.throws(() => split(100, 0), RangeError));
`,
};

const ANSWERS: Readonly<Record<string, unknown>> = {
  WritePRD: {
    language: 'en',
    programmingLanguage: 'JavaScript',
    projectName: 'split_bill',
    goals: ['Split a bill so that no cent is lost'],
    userStories: ['As a diner, I give the total and the number of people, and see what each of us pays.'],
    requirements: [
      { priority: 'P0', requirement: 'The shares add up to the total, and differ by at most one cent.' },
      { priority: 'P1', requirement: 'A negative total, or fewer than one person, is refused.' },
    ],
    userInterface: '`node src/cli.js 10.01 3` prints one share a line.',
    unclear: 'The first people pay the odd cents.',
  },
  WriteDesign: {
    approach: 'All sums are in whole cents. A pure function splits them, and a thin command reads and prints.',
    files: ['package.json', 'src/split.js', 'src/cli.js'],
    interfaces: 'classDiagram\n  class split {\n    +split(cents, people) number[]\n  }\n  class cli\n  cli --> split',
    callFlow: 'sequenceDiagram\n  cli->>split: split(cents, people)\n  split-->>cli: shares',
    unclear: '',
  },
  WriteTasks: {
    packages: [],
    tasks: [
      { file: 'package.json', task: 'Declares ES modules and the test script.', imports: [] },
      { file: 'src/split.js', task: 'Exports split(cents, people). Bad input throws a RangeError.', imports: [] },
      { file: 'src/cli.js', task: 'Reads the total and the people, and prints the shares.', imports: ['src/split.js'] },
    ],
    sharedKnowledge: 'ES modules. Money is in whole cents.',
  },
  WriteCodeReview: { analysis: 'The file follows its task.', passed: true, problems: [] },
  SummarizeCode: { analysis: 'The files fit together.', passed: true, todos: [] },
  PlanTests: {
    tests: [{ path: 'test/split.test.js', covers: ['src/split.js'], checks: 'Even bills, odd cents and bad input.' }],
  },
  JudgeFailure: { analysis: 'The shares of 1001 cents add up to 999, and the request forbids that.', fault: 'code' },
  WriteCodePlanAndChange: {
    steps: ['split() rounds every share down, and so loses the remainder.', 'Give the odd cents to the first people.'],
    files: [
      { path: 'src/split.js', action: 'write', change: 'Add a cent to the first cents % people shares.', needs: [] },
    ],
  },
};

function replyTo({ label: { action, file = '' }, messages, tools }: ModelRequest): string {
  const prompt = messages.map(({ content }) => content).join('\n');
  const isKnown = action in ANSWERS || file in FILES;
  if (!isKnown || !prompt.includes(demoRequest)) {
    throw new ModelError('bad_request', 'The demo model is scripted, and can build only the demo request.');
  }
  if (tools) return JSON.stringify({ ...Object(ANSWERS[action]), files: [] });
  if (action in ANSWERS) return JSON.stringify(ANSWERS[action]);
  return `\`\`\`\n${prompt.includes(`Change ${file}`) ? SPLIT.replace(WRONG, RIGHT) : FILES[file]}\`\`\``;
}

/** Scripted. Its first `split()` loses the odd cents, so with `runTests` the tests fail once and are repaired. */
export const demoModel: Model = {
  name: 'scripted-demo',
  async call(request, { onText }) {
    const text = replyTo(request);
    const round = request.messages.filter(({ role }) => role === 'assistant').length;
    const toolCalls = request.tools && ROUNDS[round]?.map((call) => ({ ...call, id: call.name }));
    if (toolCalls) return { text: '', toolCalls, finish: 'stop' };
    onText(text);
    return { text, toolCalls: [], finish: 'stop' };
  },
};
