import { expect, test } from 'vitest';
import { clientOf, tempDir } from './served.ts';
import { refundsIn, supportService } from './support-service.ts';

const CHAT = '/api/roles/Support/conversations/chat';

test('a refund is handed to billing, waits for staff across a restart, and is paid once', async () => {
  const dir = tempDir();
  const before = await supportService(dir);
  const ada = clientOf(before.url, { cookie: 'customer=ada' });
  expect((await ada.get('/')).body).toContain('<title>Support</title>');
  const first = await ada.events(`${CHAT}/events`);
  await ada.post(`${CHAT}/messages`, { content: 'Refund $25 for order 1042' });
  const { wait } = (await first.until('wait.opened')).at(-1);
  expect((await ada.post(`${CHAT}/waits/${wait.id}`, { value: true })).status).toBe(403);
  expect((await ada.post(`/staff/refunds/ada/${wait.id}/approve`)).status).toBe(401);
  expect((await clientOf(before.url, { cookie: 'customer=bob' }).get(CHAT)).body.messages).toEqual([]);
  expect(await before.stop('SIGTERM')).toBe(0);
  expect(refundsIn(dir)).toEqual([]);

  const { url } = await supportService(dir);
  const staff = clientOf(url, { authorization: 'Bearer staff' });
  const second = await clientOf(url, { cookie: 'customer=ada' }).events(`${CHAT}/events`, {
    'last-event-id': first.lastId,
  });
  expect((await staff.get('/staff/refunds')).body).toMatchObject([{ customer: 'ada', id: wait.id }]);
  const approve = async () => (await staff.post(`/staff/refunds/ada/${wait.id}/approve`)).status;
  expect([await approve(), await approve()]).toEqual([204, 404]);
  expect((await second.until('turn.ended')).at(-1).reply).toMatchObject({
    from: 'Billing',
    content: expect.stringMatching(/^Refunded \$25/),
  });
  expect(refundsIn(dir)).toEqual([{ customer: 'ada', order: '1042', dollars: 25 }]);
});
