import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ModelError } from '../../../src/index.ts';
import { read, write } from '../../software/folders.ts';
import { getting, giving, swallowing } from '../model.ts';
import { dir, newCode, realRole, reset, taskFor, workOn } from '../project.ts';

const { writeFile } = realRole('Engineer').machine.implementations.actors.writeFiles.implementations.actors;
const down = new ModelError('server', 'It is down.');
const review = (...problems) => ({
  reply: { analysis: '', passed: problems.length === 0, problems },
  output: { problems },
});
const input = (task, reviewRounds, short) => ({ project: workOn({ id: null }, { reviewRounds, short }).project, task });

const outcomes = {
  WriteCode: { saves: { reply: newCode, output: { version: 'new' } }, 'has no model': { reply: down, error: down } },
  WriteCodeReview: { passes: review(), objects: review('It is wrong.') },
  DeleteFile: { deletes: { real: true, output: { version: null } } },
};
const inputs = [
  input(taskFor('new.py'), 1),
  input(taskFor('new.py'), null),
  input(taskFor('new.py'), 1, true),
  input(taskFor('app/a.py', { made: true }), 1),
  input(taskFor('app/a.py', { made: true }), null),
  input(taskFor('old.py', { remove: true }), 1),
];

function made() {
  reset();
  write(dir, { 'app/a.py': 'value = 1\n' });
}

export default {
  walks: [[writeFile, { inputs, outcomes, beforeEach: made }]],
  laws: {
    '^input': ({ now }) => {
      if (now.task.made) return now.project.limits.reviewRounds ? 'WriteCodeReview' : 'done';
      return now.task.remove ? 'DeleteFile' : 'WriteCode';
    },
    saves: ({ was, now }) => {
      expect(read(dir, 'new.py')).toMatch(/^value = /);
      expect([undefined, was.version]).not.toContain(now.version);
      const { reviewRounds, short } = now.project.limits;
      return reviewRounds === null || (short && was.rewrites > 0) ? 'done' : 'WriteCodeReview';
    },
    passes: () => 'done',
    objects: ({ was, now }) => {
      expect(now.problems).toEqual(['It is wrong.']);
      return was.rewrites === 0 && !was.task.made ? 'WriteCode' : 'done';
    },
    deletes: () => expect(existsSync(join(dir, 'old.py'))).toBe(false),
    'fails|has no model': () => 'failed',
  },
  breakages: {
    'WriteCode forgets the version': giving('WriteCode', () => ({})),
    'WriteCode hides a failure': swallowing('WriteCode', {}),
    'WriteCodeReview passes everything': giving('WriteCodeReview', () => ({ problems: [] })),
    'DeleteFile deletes another file': getting('DeleteFile', (draft) => ({ ...draft, task: taskFor('other.py') })),
  },
};
