import { UsageError } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { expect, test } from 'vitest';
import { actor, failureOf, manualClock } from '../support.ts';
import { clerk, eventually } from './chat/clients.ts';
import { byHeader, publish, served, tempDir } from './served.ts';

const CHAT = '/roles/Clerk/conversations/c';
const pay = async (client, content = 'pay a') =>
  (await client.post(`${CHAT}/messages?wait=true`, { content })).body.waits;

function withStaff(request) {
  const caller = byHeader(request);
  return { ...caller, ...{ staff: { allWaits: true, mayAnswer: true }, auditor: { allWaits: true } }[caller.owner] };
}

test('system.waits gives the waits of all owners, the oldest first, and reads no journal', async () => {
  const [store, clock] = [sqlite(`${tempDir()}/runs.db`), manualClock()];
  const api = await served({ serve: [clerk().role, publish], authenticate: byHeader, store, clock });
  for (const user of ['ada', 'bob']) await pay(api.as(user));
  await api.as('ada').post('/workflows/publish/runs?wait=true', { input: { topic: 't' } });
  store.read = () => Promise.reject(new Error('It read a journal.'));
  const names = ({ waits }) => waits.map(({ owner, name, wait }) => `${owner} ${name} ${wait.name}`);
  const first = await api.system.waits({ limit: 2 });
  expect(names(first)).toEqual(['ada Clerk approval', 'bob Clerk approval']);
  expect(names(await api.system.waits({ after: first.next }))).toEqual(['ada publish title']);
  expect(names(await api.system.waits({ owner: 'ada', kind: 'role' }))).toEqual(['ada Clerk approval']);
  for (const filter of [{ limit: -1 }, { after: 'x' }, { owner: '' }, { status: 'active' }]) {
    expect(await failureOf(api.system.waits(filter))).toBeInstanceOf(UsageError);
  }
});

test('a page after one whose waits were answered skips nothing, and offsets still lead through all', async () => {
  const api = await served({ serve: [clerk().role] });
  const all = (await pay(api, 'pay a b c')).map(({ id }) => id);
  const page = async (query) => (await api.get(`/waits?limit=2&${query}`)).body;
  const first = await page('');
  const second = await page(`offset=${first.next}`);
  expect([[...first.waits, ...second.waits].map(({ id }) => id), second.next]).toEqual([all, undefined]);
  await api.post(first.waits[0].path, { value: true });
  expect((await page(`after=${first.after}`)).waits).toEqual(second.waits);
  expect((await api.get('/waits?after=x')).status).toBe(422);
});

test("only a caller with allWaits lists and answers others' waits, within mayAnswer, and reads no more of theirs", async () => {
  const { role, paid } = clerk();
  const api = await served({ serve: [role], authenticate: withStaff });
  await pay(api.as('ada'));
  // One that the program has opened, with no owner, and one of a role that is not served.
  await api.system.open(role, 'own').tell('pay b');
  await api.system
    .open(
      actor('Hidden', ({ wait }) => wait('secret')),
      'hidden',
    )
    .tell('x');
  await eventually(async () => expect((await api.system.waits()).waits).toHaveLength(3));
  expect((await api.as('bob').get('/waits')).body.waits).toEqual([]);
  const { waits } = (await api.as('staff').get('/waits')).body;
  expect(waits.map(({ owner }) => owner)).toEqual(['ada', undefined]);
  const approve = async (user, { path }) => (await api.as(user).post(`${path}&wait=true`, { value: true })).status;
  expect([await approve('ada', waits[0]), await approve('auditor', waits[0]), paid]).toEqual([403, 403, []]);
  expect([await approve('staff', waits[0]), await approve('staff', waits[1]), paid]).toEqual([200, 200, ['a', 'b']]);
  const [hidden] = (await api.system.waits({ name: 'Hidden' })).waits;
  expect(await approve('staff', { path: `/waits/${hidden.wait.id}?run=hidden` })).toBe(404);
  expect((await api.as('staff').get(CHAT)).body.messages).toEqual([]);
});

test('with wait=true, an answer gets the outcome of its own call', async () => {
  const run = ({ account }, { wait }) =>
    account === 'bad' ? Promise.reject(new Error('key sk-1')) : account === 'more' ? wait('code') : 'ok';
  const api = await served({ serve: [clerk({ run }).role, publish] });
  const waits = await pay(api, 'pay good bad refused more');
  const answer = async (at, value) => (await api.post(`${CHAT}/waits/${waits[at].id}?wait=true`, { value })).body;
  expect(await answer(1, true)).toEqual({
    status: 'failed',
    error: { code: 'internal', message: expect.not.stringContaining('sk-1') },
  });
  expect([await answer(0, true), await answer(0, true)]).toEqual([{ status: 'done' }, { status: 'done' }]);
  expect(await answer(2, false)).toMatchObject({ status: 'failed', error: { code: 'refused' } });
  const {
    id,
    waits: [title],
  } = (await api.post('/workflows/publish/runs?wait=true', { input: { topic: 't' } })).body;
  expect((await api.post(`/runs/${id}/waits/${title.id}?wait=true`, { value: 'Title' })).body).toEqual({
    status: 'answered',
  });
});
