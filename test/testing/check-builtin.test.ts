import { agent, debate, fanOut, sequence } from 'rolechart';
import { softwareTeam } from 'rolechart/software';
import { check } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { dir, reset, workOn } from '../machines/project.ts';
import { git } from '../software/folders.ts';
import { calling, code, DOCUMENTS, finished, plan } from '../software/team.ts';

const faults = ['error', 'interrupt', 'crash'];
const [pro, con, moderator] = ['Pro', 'Con', 'Moderator'].map((name) => agent({ name }));
const SOUND = { exhaustive: true, problems: [], endings: { done: expect.any(Number) } };

test('the debate is sound', async () => {
  const report = await check(debate({ debaters: [pro, con], moderator, maxRounds: 3 }), {
    input: { topic: 'Tea?' },
    replies: { Pro: ['Yes.'], Con: ['No.'], Moderator: [{ finished: true, answer: 'Yes.' }, { finished: false }] },
    faults,
    invariants: {
      'no debater hears a verdict': ({ roles }) => roles.Pro.memory.every(({ from }) => from !== 'Moderator'),
      'each debater speaks once a round': ({ output }) => !output || output.messages.length === 1 + 2 * output.rounds,
      'a finished debate has an answer': ({ output }) => !output?.finished || output.answer === 'Yes.',
      'it fails only on a fault': ({ status, faults: putIn }) => status !== 'failed' || putIn.length > 0,
    },
  });
  expect(report).toMatchObject({ ...SOUND, notes: [] });
});

test('a sequence and a fan-out are sound', async () => {
  const roles = [pro, con, moderator];
  expect(await check(sequence({ roles }), { input: 'Go.', faults })).toMatchObject(SOUND);
  const invariants = [({ output }) => !output || output.map(({ role }) => role).join() === 'Pro,Con,Moderator'];
  for (const onFailure of ['fail', 'continue']) {
    expect(
      await check(fanOut({ roles, concurrency: 2, onFailure }), { input: 'Go.', faults, invariants }),
    ).toMatchObject(SOUND);
  }
});

const commits = () => Number(git(dir, 'rev-list', '--count', 'HEAD'));

const ONE_COMMIT = {
  'a run that is done has committed all that it wrote': ({ status }) =>
    status !== 'done' || (commits() === 2 && git(dir, 'status', '--porcelain') === ''),
  // The commit itself may take place and then fail.
  'a run that failed before its commit has committed nothing': ({ status, error }) =>
    status !== 'failed' || commits() === 1 || error.code === 'failed',
  'it fails only on a fault': ({ status, faults: putIn }) => status !== 'failed' || putIn.length > 0,
};

const passed = { analysis: '', passed: true, problems: [], todos: [] };
const content = ({ label }) => code(`value = "${label.file}"`);

// Each schedule runs git some fifty times, so the suite takes samples. EXHAUSTIVE=1 tries every fault at every point.
const isWhole = Boolean(process.env.EXHAUSTIVE);
const extent = isWhole ? {} : { maxSchedules: 2, samples: 6 };

test.each([...faults, 'restart'])(
  'the software team is sound from a request to passing tests, with any one %s',
  { timeout: 3_600_000 },
  async (fault) => {
    const report = await check(softwareTeam({ testCommand: 'exit 0', concurrency: 1 }), {
      input: { dir, job: 'change', request: 'Count.' },
      replies: {
        ProductManager: [DOCUMENTS.WritePRD],
        Architect: [{ ...DOCUMENTS.WriteDesign, files: ['a.py'] }],
        ProjectManager: [{ ...DOCUMENTS.WriteTasks, tasks: DOCUMENTS.WriteTasks.tasks.slice(1) }],
        'Engineer.WriteCodePlanAndChange': [plan('app/a.py')],
        'Engineer.WriteCode': [content],
        Engineer: [passed],
        'QA.PlanTests': [{ tests: [{ path: 'test_a.py', covers: [], checks: 'It counts.' }] }],
        QA: [content],
      },
      faults: [fault],
      beforeEach: reset,
      invariants: ONE_COMMIT,
      ...extent,
    });
    expect(report).toMatchObject({ ...SOUND, exhaustive: isWhole });
  },
);

test('the software team is sound in every order in which two files can be written', async () => {
  const team = softwareTeam({ review: false, summarizeRounds: 0 });
  const report = await check(team, {
    input: { dir, job: 'fix', request: 'Count.' },
    // The real one has the time and a random name in it, so that no two schedules would meet.
    results: { openProject: [workOn({ job: 'fix', id: null }, { summarizeRounds: 0 }).project] },
    world: () => git(dir, 'status', '--porcelain'),
    replies: { 'Engineer.WriteCodePlanAndChange': [plan('x.py', 'y.py')], Engineer: [content] },
    unused: ['ProductManager', 'Architect', 'ProjectManager'],
    beforeEach: reset,
    invariants: ONE_COMMIT,
  });
  expect(report).toMatchObject(SOUND);
  expect(report.schedules).toBeGreaterThan(10);
});

test.each([...faults, 'restart'])(
  "the Engineer's loop and the user's answers are sound, with any one %s",
  async (fault) => {
    const rules = { confirm: true, toolRounds: 1 };
    const report = await check(softwareTeam({ review: false, summarizeRounds: 0, ...rules }), {
      input: { dir, job: 'fix', request: 'Count.' },
      results: { openProject: [workOn({ job: 'fix', id: null, ...rules }, { summarizeRounds: 0 }).project] },
      // Its text is read as the plan once no more tools may be called.
      replies: {
        Engineer: [{ ...calling(['write', { path: 'x.py', content: 'x = 1' }]), text: JSON.stringify(finished()) }],
      },
      answers: { diff: [true, false] },
      unused: ['ProductManager', 'Architect', 'ProjectManager'],
      faults: [fault],
      beforeEach: reset,
      invariants: {
        'it commits if it is done': ({ status }) => status !== 'done' || git(dir, 'ls-files', 'x.py') !== '',
        'it commits nothing if it fails by itself': ({ status, faults: putIn }) =>
          status !== 'failed' || putIn.length > 0 || git(dir, 'ls-files', 'x.py') === '',
      },
    });
    expect(report).toMatchObject(SOUND);
  },
);
