import { expect } from 'vitest';
import { ModelError } from '../../../src/index.ts';
import { read } from '../../software/folders.ts';
import { getting, giving } from '../model.ts';
import { dir, newCode, realRole, reset, taskFor, workOn } from '../project.ts';

const { writeFiles } = realRole('Engineer').machine.implementations.actors;
const tasks = [taskFor('b.py', { needs: ['a.py'] }), taskFor('a.py'), taskFor('c.py'), taskFor('d.py')];

const outcomes = {
  writeFile: {
    'is saved': { reply: newCode, output: ({ task }) => ({ task, version: 'new', problems: [] }) },
    'is not saved': {
      reply: new ModelError('server', 'It is down.'),
      output: ({ task }) => ({ task, problems: [], failure: { code: 'server' } }),
    },
  },
  RecordFile: { records: { real: true, output: {} } },
};

export default {
  walks: [[writeFiles, { input: { work: workOn({ id: null }), tasks }, outcomes, beforeEach: reset }]],
  laws: {
    '^$': ({ now }) => expect(now.running).toEqual(['a.py', 'c.py']),
    '.': ({ was, now }) => {
      expect(now.running.length).toBeLessThanOrEqual(2);
      if (now.running.includes('b.py')) expect(now.work.written).toHaveProperty(['a.py']);
      if (was.failure) expect(now.waiting).toEqual(was.waiting);
      if (now.unrecorded.length > 0) return 'RecordFile';
      return now.running.length > 0 ? 'watching' : now.failure ? 'failed' : 'done';
    },
    'is saved': ({ was, now, event: { output } }) => {
      expect(read(dir, output.task.path)).toMatch(/^value = /);
      expect([now.failure, now.unrecorded.at(-1)]).toEqual([was.failure, output.task]);
    },
    'is not saved|fails': ({ now }) => expect(now.failure).toBeDefined(),
    records: ({ was, events }) =>
      expect(events.find(({ type }) => type === 'progress').text).toBe(`Finished ${was.unrecorded[0].path}`),
  },
  breakages: {
    'writeFile hides its failure': giving('writeFile', (outcome) => ({ ...outcome, failure: undefined })),
    'writeFile forgets the version': giving('writeFile', (outcome) => ({ ...outcome, version: undefined })),
    'RecordFile records another file': getting('RecordFile', (file) => ({ ...file, task: taskFor('other.py') })),
  },
};
