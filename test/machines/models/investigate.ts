import { expect } from 'vitest';
import { ModelError } from '../../../src/index.ts';
import { giving } from '../model.ts';
import { realRole, reset, workOn } from '../project.ts';

const { investigate } = realRole('Engineer').machine.implementations.actors;
const call = (id) => ({ id, name: 'read', arguments: { path: 'old.py' } });
const answer = (rest) => ({ output: { text: 'Text.', calls: [], ...rest } });
const isFirst = ({ rounds, mistakes, proposals }) => rounds + mistakes + proposals === 0;
const refusing = (code) => ({ error: new ModelError(code, 'No.') });
const results = ({ conversation }) => conversation.lines.filter(({ role }) => role === 'tool');

const outcomes = {
  BriefEngineer: { briefs: { output: { text: 'The request.' } } },
  WriteCodePlanAndChange: {
    'calls two tools': { when: isFirst, ...answer({ calls: [call('a'), call('b')] }) },
    'calls six tools': { when: isFirst, ...answer({ calls: [...'abcdef'].map(call) }) },
    plans: answer({ plan: { steps: ['Do it.'], files: [] } }),
    'is blocked': answer({ plan: { steps: [], files: [], blocked: 'No way.' } }),
    chats: { reply: 'Gladly!', ...answer({ problem: 'No JSON.' }) },
    'finds it too long': refusing('context_length'),
    'is a bad request': refusing('bad_request'),
  },
  UseTool: {
    helps: { when: ({ calls, wasted }) => calls.length <= 2 && wasted === 0, output: { text: 'x'.repeat(300) } },
    'is of no use': { output: { text: 'Error.', wasted: true } },
  },
  CheckPlan: {
    accepts: { output: { text: 'Do it.' } },
    refuses: { output: { text: 'No.', failure: { code: 'unsafe_path', message: 'No.' } } },
  },
};
const input = { work: workOn({ job: 'fix' }), conversation: { lines: [], guides: [] }, todos: [] };

export default {
  walks: [[investigate, { input, outcomes, beforeEach: reset, maxVisits: 20 }]],
  laws: {
    briefs: () => 'callingModel',
    'calls \\w+ tools': () => 'usingTool',
    'helps|of no use': ({ was, now }) => {
      expect(now.conversation.lines.slice(0, -1)).toEqual(was.conversation.lines);
      expect(now.conversation.lines.at(-1).toolCallId).toBe(was.calls[0].id);
      return was.calls.length > 1 ? 'usingTool' : now.wasted >= 6 ? 'toolless' : 'callingModel';
    },
    plans: () => 'checkingPlan',
    chats: ({ was }) => (results(was).length > 0 && was.mistakes < 2 ? 'callingModel' : 'toolless'),
    'too long': ({ was }) => (results(was).some(({ content }) => content.length > 200) ? 'callingModel' : 'failed'),
    'bad request': ({ was }) => (results(was).length > 0 ? 'failed' : 'toolless'),
    accepts: () => 'planned',
    refuses: ({ was }) => (was.proposals < 2 ? 'callingModel' : 'failed'),
    'fails|is blocked': () => 'failed',
  },
  breakages: {
    'WriteCodePlanAndChange takes chat for a plan': giving('WriteCodePlanAndChange', (said) => ({ ...said, plan: {} })),
  },
};
