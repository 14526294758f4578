import { expect, test, vi } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { mockServer } from '../model/server.ts';
import { folder, git, read } from '../software/folders.ts';
import { contents, testSystem } from '../support.ts';
import { PASSED, sum, world } from './fixtures/definitions.ts';
import { restoreProject, sample } from './version-1.ts';

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 });
const lastSaid = (chat, text) => eventually(async () => expect((await chat.memory()).at(-1).content).toEqual(text));

async function answer(chat, shown, value) {
  const waits = await chat.waiting();
  expect(waits).toMatchObject([shown]);
  await chat.answer(waits[0].id, value);
}

/** What the model and the effects gave in the release is marked "(old)", and what they give now "(new)". */
const waking =
  (storeWith) =>
  async (name, { dir, clock, ...settings } = {}) => {
    const it = world({ tag: 'new', ...settings });
    const system = testSystem({ store: await storeWith(sample(name, dir)), model: it.model, clock });
    return { ...it, system, open: (definition) => system.open(it[definition], name) };
  };

/** Conversations and runs that the first release left unfinished. `storeWith(sample)` gives a store that has one. */
export function storedRuns(storeWith) {
  const wake = waking(storeWith);

  test('an open approval is answered, and the tool runs for the caller who asked', async () => {
    const { system, open, done } = await wake('approval');
    expect(await system.get('approval', { owner: 'ann' })).toMatchObject({ meta: { title: 'Å 游戏' } });
    const chat = open('clerk');
    await answer(chat, { name: 'approval', data: { tool: 'refund', arguments: { usd: 45 } } }, true);
    await lastSaid(chat, 'After refund 45 to ann (new)');
    expect(contents(await chat.memory()).slice(0, 3)).toEqual(['Hello.', 'Clerk (old)', 'Refund me.']);
    expect(done).toEqual(['refund 45 to ann', 'Clerk']);
  });

  test('an open approval is refused', async () => {
    const { open, done } = await wake('approval');
    const chat = open('clerk');
    await answer(chat, { name: 'approval' }, false);
    await lastSaid(chat, expect.stringContaining('refused'));
    expect(done).toEqual(['Clerk']);
  });

  test('an answer that lies in the inbox is applied', async () => {
    const { open, done } = await wake('inbox');
    await open('clerk').ask('Well?');
    expect(done).toEqual(['refund 45 to ann', 'Clerk', 'Clerk']);
  });

  test('after a hand-off, the same agent has the next turn', async () => {
    const { open, done } = await wake('hand-off');
    expect(await open('front').ask('And now?')).toMatchObject({ from: 'Billing', content: 'Billing (new)' });
    expect(done).toEqual(['Billing']);
  });

  test('a turn goes on with the agent that it was handed to', async () => {
    const { open, done } = await wake('hand-off-under-way');
    const chat = open('front');
    await chat.ask('And now?');
    expect((await chat.memory()).filter(({ from, cause }) => from === 'Billing' && cause === 'Reply')).toHaveLength(2);
    expect(done).toEqual(['Billing', 'Billing']);
  });

  test('a tool with timeoutMs that waits does not repeat its step', async () => {
    const { open, done } = await wake('timed-tool');
    const chat = open('clerk');
    await answer(chat, { name: 'code' }, '1234');
    await lastSaid(chat, 'After card (old), code 1234');
    expect(done).toEqual(['Clerk']);
  });

  test('a tool that is in doubt is not run again', async () => {
    const { open, done } = await wake('tool-in-doubt');
    const chat = open('clerk');
    await chat.ask('Well?');
    expect(contents(await chat.memory())).toContainEqual(expect.stringMatching(/^After .*outcome is unknown/));
    expect(done).toEqual(['Clerk', 'Clerk']);
  });

  test("an idle role has its chart's context", async () => {
    const { open, done } = await wake('own-chart');
    expect((await open('counter').ask('three')).content).toBe('3: one, two, three');
    expect(done).toEqual(['count']);
  });

  test('of a model call that was made twice, the draft that was shown is sent', async () => {
    const { open, done } = await wake('repeated-call');
    const chat = open('writer');
    await answer(chat, { name: 'approval', data: 'Draft of Tuesday (old)' }, true);
    await lastSaid(chat, 'send Draft of Tuesday (old) (new)');
    expect(done).toEqual(['send Draft of Tuesday (old)']);
  });

  test('a turn whose child was heard by stream() ends', async () => {
    const { open, done } = await wake('streamed-child');
    const chat = open('boss');
    await answer(chat, { name: 'second' }, 'yes');
    await lastSaid(chat, 'file (new)');
    expect(done).toEqual(['file']);
  });

  test('a team ends', async () => {
    const { open, done } = await wake('team');
    expect(contents((await open('team').result).messages)).toEqual(['Write.', 'Ann (old)', 'Bob (new)', 'Cy (new)']);
    expect(done).toEqual(['Bob', 'Cy']);
  });

  test('a debate ends', async () => {
    const { open, done } = await wake('debate');
    const { messages, ...verdict } = await open('debate').result;
    expect(verdict).toEqual({ finished: true, answer: 'answer (new)', rounds: 2 });
    expect(contents(messages)).toEqual(['Tabs?', 'Ann (old)', 'Bob (old)', 'Ann (old)', 'Bob (new)']);
    expect(done).toEqual(['Bob', 'Judge']);
  });

  test('a sequence ends', async () => {
    const { open, done } = await wake('sequence');
    expect(contents((await open('sequence').result).messages)).toEqual(['Ann (old)', 'Bob (new)', 'Cy (new)']);
    expect(done).toEqual(['Bob', 'Cy']);
  });

  test('a fan-out ends', async () => {
    const { open, done } = await wake('fan-out');
    expect((await open('fanOut').result).map(({ reply }) => reply.content)).toEqual([
      'Ann (old)',
      'Bob (new)',
      'Cy (old)',
    ]);
    expect(done).toEqual(['Bob']);
  });

  test('a timer has the time that it had left', async () => {
    let shift = 0;
    const clock = { now: () => Date.now() + shift, setTimeout, clearTimeout };
    const { system, open, done } = await wake('timer', { clock });
    const due = (await system.get('timer')).dueAt;
    shift = due - 500 - Date.now();
    expect(await open('sleeper').result).toEqual(['reserve (old)', 'ship (new)']);
    expect(clock.now()).toBeGreaterThan(due - 50);
    expect(done).toEqual(['ship']);
  });

  test('a step that is in doubt is not run again', async () => {
    const { open, done } = await wake('step-in-doubt');
    expect(await open('order').result).toEqual(['reserve (old)', 'in_doubt', 'ship (new)']);
    expect(done).toEqual(['ship']);
  });
}

const written = (file) => [`WriteCode ${file}`, `WriteCodeReview ${file}`];
const QA = ['PlanTests', 'WriteTest sum.test.js'];
const CHECKED = ['SummarizeCode', ...QA];

/** For each job: the calls that are left, when its sum.js was written, and how many commits it had. */
const JOBS = [
  ['build-design', ['WriteDesign', 'WriteTasks', ...written('sum.js'), ...written('main.js'), ...CHECKED], 'new', 0],
  ['build-engineer', ['WriteCodeReview main.js', ...CHECKED], 'old', 0],
  ['build-qa', ['WriteTest sum.test.js'], 'old', 0],
  ['implement-engineer', [...written('main.js'), ...CHECKED], 'old', 1],
  ['change-engineer', CHECKED, 'old', 2],
  ['fix-plan', ['WriteCodePlanAndChange', ...written('sum.js'), ...CHECKED], 'new', 1],
  ['fix-engineer', ['WriteCodeReview sum.js', ...CHECKED], 'old', 1],
  ['fix-qa', ['JudgeFailure', 'WriteCodePlanAndChange', ...written('sum.js'), 'SummarizeCode'], 'new', 1],
];

function project(name) {
  const dir = folder();
  restoreProject(name, dir);
  return dir;
}

function expectCommitted(dir, commits) {
  expect([git(dir, 'status', '--porcelain'), git(dir, 'rev-list', '--count', 'HEAD')]).toEqual(['', String(commits)]);
}

/** The software team's jobs that the first release left unfinished. */
export function storedJobs(storeWith) {
  test.each(JOBS)('the job %s ends with its commit', async (name, left, tag, commits) => {
    const dir = project(name);
    const { open, done } = await waking(storeWith)(name, { dir });
    const output = await open('software').result;
    expect(output).toMatchObject({ tests: 'passed', commit: git(dir, 'rev-parse', 'HEAD') });
    expect(output.changed).toEqual(expect.arrayContaining(['sum.js', 'sum.test.js']));
    expect(read(dir, 'sum.js')).toBe(`${sum('+')} // ${tag}\n`);
    expect(done).toEqual(left);
    expectCommitted(dir, commits + 1);
  });
}

/** Commands of the first release that were killed. `placeWith(sample)` gives the `--store` that has one. */
export function storedCommands(placeWith) {
  async function resume(name, dir, replies) {
    const stored = sample(name, dir);
    const server = await mockServer(
      replies.map((reply) => (typeof reply === 'string' ? reply : JSON.stringify(reply))),
    );
    const flags = ['--store', await placeWith(stored), '--json', ...(replies.length ? ['--base-url', server.url] : [])];
    const { code, stdout, stderr } = await rolechart(['resume', stored.run.id.slice(0, 4), ...flags]);
    expect(code, stderr).toBe(0);
    expect(server.requests).toHaveLength(replies.length);
    return JSON.parse(stdout);
  }

  test('rolechart resume finishes a fix', async () => {
    const dir = project('cli-fix');
    expect(await resume('cli-fix', dir, [PASSED, PASSED])).toMatchObject({ changed: ['sum.js'] });
    expect(read(dir, 'sum.js')).toBe(`${sum('+')} // old\n`);
    expectCommitted(dir, 2);
  });

  test('rolechart resume finishes a debate', async () => {
    const output = await resume('cli-debate', undefined, ['Against (new)', { answer: 'Tabs.', finished: true }]);
    expect(output).toMatchObject({ answer: 'Tabs.', rounds: 1 });
    expect(contents(output.messages)).toEqual(['Tabs?', 'For (old)', 'Against (new)']);
  });

  test('rolechart resume finishes the demo', async () => {
    const dir = project('cli-demo');
    expect(await resume('cli-demo', dir, [])).toMatchObject({ tests: 'passed' });
    expectCommitted(dir, 1);
  });
}
