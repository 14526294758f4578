import { instructions } from '../../src/software/prompt.ts';
import { mockServer } from '../model/server.ts';
import { code, DOCUMENTS } from '../software/team.ts';

/** A label is never sent, so a server knows an action only by its instructions. */
const PROMPTS = {
  WritePRD: 'write-prd',
  WriteDesign: 'write-design',
  WriteTasks: 'write-tasks',
  WriteCode: 'write-code',
  WriteCodeReview: 'write-code-review',
  SummarizeCode: 'summarize-code',
  WriteCodePlanAndChange: 'write-code-plan-and-change',
  Investigate: 'investigate',
  PlanTests: 'plan-tests',
  WriteTest: 'write-test',
  JudgeFailure: 'judge-failure',
};

const USUAL = {
  ...DOCUMENTS,
  WriteCode: code('value = 1'),
  WriteCodeReview: { analysis: '', passed: true, problems: [] },
  SummarizeCode: { analysis: '', passed: true, todos: [] },
  PlanTests: { tests: [{ path: 'tests/test_a.py', covers: ['a.py'], checks: 'The value.' }] },
  WriteTest: code('import a'),
  JudgeFailure: { analysis: 'The code is wrong.', fault: 'code' },
};

/** A chat server that plays the software team. `answers` has, by action, text, JSON a mock server's answer, or a list of those. */
export async function teamServer(answers = {}) {
  const actions = [];
  const server = await mockServer(({ body }) => {
    const prompt = Object.keys(PROMPTS).find((name) => body.messages[0].content.includes(instructions(PROMPTS[name])));
    const action = prompt === 'Investigate' ? 'WriteCodePlanAndChange' : prompt;
    actions.push(action);
    const script = [answers[action] ?? USUAL[action]].flat();
    const answer = script[actions.filter((each) => each === action).length - 1] ?? script.at(-1);
    return typeof answer === 'string' || 'chunks' in answer ? answer : JSON.stringify(answer);
  });
  return { ...server, actions, flags: ['--base-url', server.url, '--model', 'mock'] };
}
