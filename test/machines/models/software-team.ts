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
  team: {
    'hands code over': { reply: newCode, output: endingWith({}) },
    'stops at the design': { output: endingWith({ cause: 'WriteDesign' }) },
    'is interrupted': { output: endingWith({ interrupted: true }) },
  },
  commit: { commits: { real: true, output: { changed: [], commit: 'abc' } } },
};
const options = { input: { dir, job: 'implement' }, outcomes, replies: { Engineer: [newCode] }, beforeEach: reset };

export default {
  walks: [[softwareTeam({ review: false, summarizeRounds: 0 }), options]],
  laws: {
    opens: () => 'working',
    'hands code over': () => 'committing',
    'fails|stops|is interrupted': () => {
      expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('1');
      return 'failed';
    },
    commits: ({ now: { result } }) =>
      expect(result).toMatchObject({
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
