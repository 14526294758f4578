import { expect } from 'vitest';
import { softwareTeam } from '../../../src/software/index.ts';
import { git } from '../../software/folders.ts';
import { getting, giving } from '../model.ts';
import { dir, newCode, reset, workOn } from '../project.ts';

const endingWith =
  (last) =>
  ({ data }) => ({ last: { cause: 'WriteCode', data, ...last } });

const outcomes = {
  openProject: { opens: { real: true, output: workOn().project } },
  baseline: { 'has none': { real: true, output: {} } },
  team: {
    'hands code over': { reply: newCode, output: endingWith({}) },
    'stops at the design': { output: endingWith({ cause: 'WriteDesign' }) },
    'is interrupted': { output: endingWith({ interrupted: true }) },
  },
  diff: { compares: { real: true, output: { changed: ['app/a.py'], diff: '' } } },
  commit: { commits: { real: true, output: { changed: [], commit: 'abc' } } },
};
const options = { input: { dir, job: 'implement' }, outcomes, replies: { Engineer: [newCode] }, beforeEach: reset };

/** Stand-ins only, for a user who has much to say. */
const asking = {
  openProject: { opens: { output: workOn({ confirm: true, commit: false }).project } },
  baseline: { 'has none': { output: {} } },
  team: {
    'leaves old failures': {
      output: ({ data }) => ({ last: { cause: 'RunCode', data: { ...data, tests: 'no-new-failures' } } }),
    },
  },
  diff: { compares: { output: { changed: ['app/a.py'], diff: '' } } },
  askAboutFailing: { 'gets a yes': { output: true }, 'gets a no': { output: false } },
  acceptFailing: { 'is resumed': { output: true } },
  confirm: { 'is approved': { output: true }, 'is declined': { output: false }, 'is sent back': { output: 'More.' } },
  diffAgain: {
    'is the same': { output: { changed: ['app/a.py'], diff: '' } },
    differs: { output: { changed: ['app/a.py'], diff: '+edited' } },
  },
};
const team = softwareTeam({ review: false, summarizeRounds: 0 });

export default {
  walks: [
    [team, options],
    [team, { ...options, outcomes: asking, maxVisits: 2 }],
  ],
  laws: {
    opens: () => 'baseline',
    'has none': () => 'working',
    'hands code over|leaves old': () => 'diffing',
    compares: ({ now: { work } }) => {
      if (work.feedback) return 'confirming';
      return work.tests === 'no-new-failures' ? 'askingAboutFailing' : 'committing';
    },
    'gets a yes|is resumed': () => 'confirming',
    'gets a no': () => 'stopping',
    'is approved': () => 'comparing',
    'is the same|differs': ({ was, now }) => (was.changes.diff === now.changes.diff ? 'done' : 'confirming'),
    'is sent back': () => 'working',
    'fails|stops|is interrupted|is declined': () => {
      expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('1');
      return 'failed';
    },
    commits: ({ now: { changes } }) =>
      expect(changes).toMatchObject({
        commit: git(dir, 'rev-parse', 'HEAD'),
        changed: expect.arrayContaining(['app/a.py']),
      }),
  },
  ends: ({ steps, error }) => expect(error !== undefined).toBe(steps.at(-1).state === 'failed'),
  breakages: {
    'team wakes nobody': getting('team', (message) => ({ ...message, cause: 'Other' })),
    'team reports its input as the last message': giving('team', (meeting) => ({
      ...meeting,
      last: meeting.messages[0],
    })),
    'commit leaves the files out': getting('commit', ({ work }) => ({ work: { ...work, written: {} } })),
  },
};
