import { execa } from 'execa';
import { expect, test } from 'vitest';
import { root } from '../package/compile.ts';
import { clientOf, tempDir } from './served.ts';
import { supportService } from './support-service.ts';

const CHAT = '/api/roles/Support/conversations/chat';

test('a refund is handed to billing, waits for staff across a restart, and is paid once', async () => {
  const dir = tempDir();
  const before = await supportService(dir);
  const ada = clientOf(before.url).as('ada');
  expect((await ada.get('/')).body).toContain('<title>Support</title>');
  const first = await ada.events(`${CHAT}/events`);
  await ada.post(`${CHAT}/messages`, { content: 'Refund $25 for order 1042' });
  const { wait } = (await first.until('wait.opened')).at(-1);
  expect((await ada.post(`${CHAT}/waits/${wait.id}`, { value: true })).status).toBe(403);
  expect((await ada.get('/api/waits', { 'x-staff': 'guess' })).status).toBe(401);
  expect((await ada.as('bob').get(CHAT)).body.messages).toEqual([]);
  expect(await before.stop('SIGTERM')).toBe(0);
  expect(before.paid).toEqual([]);

  const after = await supportService(dir);
  const api = clientOf(after.url);
  const second = await api.as('ada').events(`${CHAT}/events`, { 'last-event-id': first.lastId });
  const { waits } = (await api.get('/api/waits', { 'x-staff': 'staff' })).body;
  expect(waits).toMatchObject([{ owner: 'ada', id: wait.id }]);
  const approve = async (headers) => (await api.post(`/api${waits[0].path}`, { value: true }, headers)).status;
  expect(await approve({ 'x-user': 'staff' })).toBe(404);
  expect([await approve({ 'x-staff': 'staff' }), await approve({ 'x-staff': 'staff' })]).toEqual([204, 204]);
  expect((await second.until('turn.ended')).at(-1).reply).toMatchObject({
    from: 'Billing',
    content: expect.stringMatching(/^Refunded \$25/),
  });
  await after.stop('SIGTERM');
  expect(after.paid).toEqual([{ customer: 'ada', order: '1042', dollars: 25 }]);
});

test('the page compiles', async () => {
  const tsc = ['node_modules/typescript/bin/tsc', '-p', 'examples/support/page'];
  expect(await execa(process.execPath, tsc, { cwd: root, reject: false })).toMatchObject({ stdout: '', exitCode: 0 });
});
