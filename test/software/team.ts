import { onTestFinished } from 'vitest';
import { createSystem } from '../../src/runtime/system.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { scripted } from '../../src/testing/scripted.ts';

export const code = (text) => `\`\`\`\n${text}\n\`\`\``;

export const edit = (from, to) => `<<<<<<< SEARCH\n${from}\n=======\n${to}\n>>>>>>> REPLACE`;

export const plan = (...files) => ({
  steps: ['Do what was asked.'],
  files: files.map((file) => ({
    action: 'write',
    change: 'As asked.',
    needs: [],
    ...(typeof file === 'string' ? { path: file } : file),
  })),
});

/** A reply that calls tools, each given as `[name, arguments]`. */
export const calling = (...calls) => ({
  text: '',
  toolCalls: calls.map(([name, given = {}], at) => ({ id: `${name}-${at}`, name, arguments: given })),
});

/** The reply that ends the Engineer's loop. */
export const finished = (more = {}) => ({ steps: ['It is done.'], files: [], ...more });

const USUAL = {
  WriteCode: ({ file }) => code(`value = "text of ${file}"`),
  WriteCodeReview: { analysis: '', passed: true, problems: [] },
  SummarizeCode: { analysis: '', passed: true, todos: [] },
  FindCode: { search: [], read: [] },
  JudgeFailure: { analysis: 'The code is wrong.', fault: 'code' },
};

/** Starts a run. For each action, `answers` has a reply, a function of the call, or a list whose last entry repeats. `replies` answers waits by their names. */
export function start(input, answers = {}, options = {}, { store, replies = {} } = {}) {
  const calls = [];
  const of = (action) => calls.filter((call) => call.action === action);
  const model = scripted(async ({ label, messages, tools }) => {
    const call = { ...label, messages, tools, prompt: messages.map(({ content }) => content).join('\n\n') };
    const script = [answers[label.action] ?? USUAL[label.action]].flat();
    const entry = script[of(label.action).length] ?? script.at(-1);
    calls.push(call);
    const answer = typeof entry === 'function' ? await entry(call) : entry;
    if (answer === undefined) throw new Error(`The test has no answer for ${label.action}.`);
    return typeof answer === 'string' || 'finish' in answer || 'toolCalls' in answer ? answer : JSON.stringify(answer);
  });
  const system = createSystem({ model, store });
  onTestFinished(() => system.stop());
  const events = [];
  system.events$.subscribe((event) => events.push(event));
  const run = system.start(softwareTeam(options), input);
  const waits = [];
  system.events$.subscribe(({ type, wait }) => {
    if (type !== 'wait.opened') return;
    waits.push(wait);
    const script = [replies[wait.name]].flat();
    const value = script[waits.filter(({ name }) => name === wait.name).length - 1] ?? script.at(-1);
    if (value !== undefined) setImmediate(() => run.answer(wait.id, value));
  });
  return {
    ...{ system, run, result: run.result, calls, of, events, waits },
    files: (action) => of(action).map(({ file }) => file),
    /** What the Engineer's tools have answered. */
    results: () =>
      of('WriteCodePlanAndChange')
        .findLast(({ tools }) => tools)
        .messages.flatMap(({ role, content }) => (role === 'tool' ? content : [])),
    said: () => events.flatMap(({ type, text }) => (type === 'progress' ? text : [])).join('\n'),
  };
}

/** The documents of a project with `a.py`, and `b.py` that imports it. */
export const DOCUMENTS = {
  WritePRD: {
    language: 'en',
    programmingLanguage: 'Python',
    projectName: 'game',
    goals: ['A goal'],
    userStories: ['A story'],
    requirements: [{ priority: 'P0', requirement: 'A requirement' }],
    userInterface: '',
    unclear: '',
  },
  WriteDesign: { approach: 'Anew.', files: ['a.py', 'b.py'], interfaces: 'classDiagram', callFlow: '', unclear: '' },
  WriteTasks: {
    packages: [],
    tasks: [
      { file: 'b.py', task: 'Uses a.', imports: ['a.py'] },
      { file: 'a.py', task: 'Counts.', imports: [] },
    ],
    sharedKnowledge: '',
  },
};
