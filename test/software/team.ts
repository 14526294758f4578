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

const USUAL = {
  WriteCode: ({ file }) => code(`value = "text of ${file}"`),
  WriteCodeReview: { analysis: '', passed: true, problems: [] },
  SummarizeCode: { analysis: '', passed: true, todos: [] },
  FindCode: { search: [], read: [] },
  JudgeFailure: { analysis: 'The code is wrong.', fault: 'code' },
};

/** Starts a run. For each action, `answers` has a reply, a function of the call, or a list whose last entry repeats. */
export function start(input, answers = {}, options = {}) {
  const calls = [];
  const of = (action) => calls.filter((call) => call.action === action);
  const model = scripted(async ({ label, messages }) => {
    const call = { ...label, prompt: messages.map(({ content }) => content).join('\n\n') };
    const script = [answers[label.action] ?? USUAL[label.action]].flat();
    const entry = script[of(label.action).length] ?? script.at(-1);
    calls.push(call);
    const answer = typeof entry === 'function' ? await entry(call) : entry;
    if (answer === undefined) throw new Error(`The test has no answer for ${label.action}.`);
    return typeof answer === 'string' || 'finish' in answer ? answer : JSON.stringify(answer);
  });
  const system = createSystem({ model });
  onTestFinished(() => system.stop());
  const events = [];
  system.events$.subscribe((event) => events.push(event));
  const run = system.start(softwareTeam(options), input);
  return { run, result: run.result, calls, of, events, files: (action) => of(action).map(({ file }) => file) };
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
