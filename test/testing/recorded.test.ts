import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { agent, ModelError, memoryStore, team, tool } from 'rolechart';
import { check, paths, recorded, repliesFrom, scripted } from 'rolechart/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { actor, failureOf, never, testSystem } from '../support.ts';
import { BOUNDED, review } from './planted.ts';

let file = '';
beforeEach(() => {
  const folder = mkdtempSync(join(tmpdir(), 'recorded-'));
  file = join(folder, 'new', 'order.json');
  vi.stubEnv('CI', '');
  vi.stubEnv('ROLECHART_RECORD', '');
  return () => rmSync(folder, { recursive: true });
});
afterEach(() => vi.unstubAllEnvs());

const offline = scripted([]);
const said = (model, text, options = {}) =>
  testSystem({ model })
    .spawn(agent({ name: 'Alice', ...options }))
    .ask(text)
    .then(({ content }) => content);

test('it records once, in lines, and then needs no model', async () => {
  const instructions = 'Be brief.\nBe kind.';
  const real = scripted([{ text: 'One.\nTwo.', usage: { inputTokens: 7, outputTokens: 3 } }]);
  expect(await said(recorded(real, file), 'Count.', { instructions })).toBe('One.\nTwo.');
  expect(readFileSync(file, 'utf8')).toMatch(/^ +"Be brief.",\n +"Be kind."/m);

  const system = testSystem({ model: recorded(offline, file) });
  const alice = system.spawn(agent({ name: 'Alice', instructions }));
  expect((await alice.ask('Count.')).content).toBe('One.\nTwo.');
  expect([system.eventsOf('model.text').length, await alice.usage()]).toMatchObject([1, { inputTokens: 7 }]);
});

test('a prompt that is not in the file fails with the difference from the nearest', async () => {
  const model = recorded(scripted(['Rain.', 'Paris.']), file);
  await said(model, 'The weather?\nIn Oslo.');
  await said(model, 'The capital?\nOf France.');
  const { message } = await failureOf(said(recorded(offline, file), 'The capital?\nOf Spain.'));
  expect(message).toMatch(/Alice\.Reply.*ROLECHART_RECORD=1.*\n- +"Of France."\n\+ +"Of Spain."/s);
  expect(message).not.toContain('Oslo');
});

test('recording again is asked for, drops what was there, and never happens in CI', async () => {
  await said(recorded(scripted(['Old.']), file), 'Before?');
  vi.stubEnv('ROLECHART_RECORD', '1');
  vi.stubEnv('CI', 'true');
  expect(() => recorded(offline, file)).toThrow('nothing is recorded in CI');
  vi.stubEnv('ROLECHART_RECORD', '');
  expect(() => recorded(offline, file, { record: true })).toThrow('nothing is recorded in CI');
  expect(() => recorded(offline, `${file}2`)).toThrow('There is no recording');
  expect(await said(recorded(offline, file), 'Before?')).toBe('Old.');
  vi.stubEnv('CI', '');
  await said(recorded(scripted(['New.']), file, { record: true }), 'After?');
  expect(JSON.parse(readFileSync(file, 'utf8')).calls.map(({ reply }) => reply.text)).toEqual(['New.']);
});

test('parallel calls get their own replies in any order, and a repeated prompt its replies in turn', async () => {
  let count = 0;
  const asking = (model, prompts) =>
    testSystem({ model })
      .spawn(actor('A', async (scope) => (await Promise.all(prompts.map((one) => scope.model.text(one)))).join()))
      .ask('Go.');
  await asking(
    recorded(
      scripted(({ messages }) => `${messages[0].content}${++count}`),
      file,
    ),
    ['a', 'b', 'a'],
  );
  expect((await asking(recorded(offline, file), ['b', 'a', 'a'])).content).toBe('b2,a1,a3');
});

test('replies overtake each other as they did, so that a role which hears them gets the same prompts', async () => {
  const on = ['Request'];
  const roles = [
    agent({ name: 'Slow', on }),
    agent({ name: 'Quick', on }),
    agent({ name: 'Judge', on: ['Reply'], cause: 'Verdict' }),
  ];
  const heard = async (model) =>
    (await testSystem({ model }).start(team({ name: 'crew', roles }), 'Go.').result).messages.map(({ from }) => from);
  const real = scripted(({ label }) => setTimeout(label.role === 'Slow' ? 300 : 0, 'Fine.'));
  const first = await heard(recorded(real, file));
  expect([first[1], await heard(recorded(offline, file))]).toEqual(['Quick', first]);
});

test('a call that the end of the run cancelled is cancelled again', async () => {
  const on = ['Request'];
  const quick = actor('Quick', async ({ model }) => ({ content: await model.text('Now.'), finish: true }), { on });
  const crew = team({ name: 'crew', roles: [agent({ name: 'Slow', on }), quick] });
  const last = async (model) => (await testSystem({ model }).start(crew, 'Go.').result).last.content;
  const real = scripted(({ label }) => (label.role === 'Slow' ? never() : setTimeout(20, 'First.')));
  expect([await last(recorded(real, file)), await last(recorded(offline, file))]).toEqual(['First.', 'First.']);
});

test('two models share a file, and only a failure that answers the prompt is kept', async () => {
  const failing = scripted([new ModelError('auth', 'Wrong key sk-123.'), new ModelError('content_filter', 'No.')]);
  const [one, other] = [recorded(failing, file), recorded(scripted(['Hi.'], { name: 'other' }), file)];
  await failureOf(said(one, 'First?'));
  await failureOf(said(one, 'Second?'));
  await said(other, 'Third?');
  expect(readFileSync(file, 'utf8')).not.toMatch(/sk-123|First/);
  const again = recorded(offline, file);
  expect([(await failureOf(said(again, 'Second?'))).code, await said(again, 'Third?')]).toEqual([
    'content_filter',
    'Hi.',
  ]);
});

test('a file that Windows has saved replays, and a damaged one is refused by name', async () => {
  await said(recorded(scripted(['Hi.']), file), 'Hello?');
  writeFileSync(file, `\uFEFF${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`);
  expect(await said(recorded(offline, file), 'Hello?')).toBe('Hi.');
  for (const text of ['<<<<<<< HEAD', '{"version":1,"calls":[{}]}']) {
    writeFileSync(file, text);
    expect(() => recorded(offline, file)).toThrow(`The recording ${file}`);
  }
});

test('a recording and a stored run supply the same replies, which check() and paths() take', async () => {
  const [store, flow] = [memoryStore(), review(BOUNDED)];
  const model = recorded(scripted(['a draft', { ok: false }, 'a draft', { ok: true }]), file);
  await testSystem({ model, store }).start(flow, '', { id: 'r' }).result;
  const replies = await repliesFrom(store, 'r');
  expect(replies).toEqual({ 'Writer.Act': ['a draft'], 'Critic.Act': ['{"ok":false}', '{"ok":true}'] });
  expect(await repliesFrom(file)).toEqual(replies);
  expect(await check(flow, { input: '', replies })).toMatchObject({
    notes: [],
    endings: { done: 3, failed: 1 },
  });
  expect(paths(flow, { replies }).coverage.unreached).toEqual([]);
  await expect(repliesFrom(store, 'other')).rejects.toThrow('no run "other"');
});

test('a recorded call of a tool is tried only in the round in which it was made', async () => {
  const tools = ['look', 'pay'].map((name) => tool({ name, run: () => 'ok' }));
  const desk = team({ name: 'desk', roles: [agent({ name: 'Clerk', on: ['Request'], tools })] });
  const store = memoryStore();
  const model = recorded(scripted([...tools.map(({ name }) => ({ toolCalls: [{ name }] })), 'Paid.']), file);
  await testSystem({ model, store }).start(desk, 'Go.', { id: 'r' }).result;
  for (const replies of [await repliesFrom(file), await repliesFrom(store, 'r')])
    expect(await check(desk, { input: 'Go.', replies })).toMatchObject({ exhaustive: true, endings: { done: 3 } });
});
