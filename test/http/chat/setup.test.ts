// Runs the page that docs/chat.md opens with, on each version of the SDK's own chat.
import { readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { byHeader, served } from '../served.ts';
import { clerk, eventually, outline, sdkChat, VERSIONS } from './clients.ts';

const [, source] = readFileSync(new URL('../../../docs/chat.md', import.meta.url), 'utf8').match(/```tsx\n(.*?)```/s);
const { code } = transformSync(source.replace(/^import .*|^export /gm, ''), { loader: 'tsx' });
const AsyncFunction = (async () => {}).constructor as FunctionConstructor;
const setUp = new AsyncFunction('Chat', 'DefaultChatTransport', 'fetch', `${code}; return { chat, approve };`);

const statuses = (chat) => chat.messages.flatMap(({ metadata }) => metadata?.status ?? []);
const settles = (chat, ...expected) =>
  eventually(() => expect([chat.status, ...statuses(chat)]).toEqual(['ready', ...expected]));
const approvals = (chat) => chat.messages[1].parts.flatMap(({ approval }) => approval?.id ?? []);

describe.each(VERSIONS)('the documented setup, %s', (_, sdk) => {
  async function start(options = {}) {
    const { role, paid } = clerk({}, { name: 'Support' });
    const api = await served({ serve: [role], ...options });
    function Chat(init) {
      return sdkChat(sdk, '', { sendAutomaticallyWhen: undefined, ...init });
    }
    const request = (path, init) =>
      fetch(path.replace('/api', api.url), { ...init, headers: { ...init?.headers, 'x-user': 'ada' } });
    const load = () => setUp(Chat, sdk.DefaultChatTransport, request);
    return { api, paid, load, ...(await load()) };
  }

  test('each approval is sent from behind held messages, and then their replies arrive', async () => {
    const { chat, approve, paid, load } = await start();
    for (const text of ['pay a b', 'one', 'two']) {
      await chat.sendMessage({ text });
      await eventually(() => expect(chat.status).toBe('ready'));
    }
    await settles(chat, 'waiting', 'held', 'held');
    const [first, second] = approvals(chat);
    await approve(first, true);
    expect(paid).toEqual(['a']);
    await approve(second, false);
    await settles(chat, 'replied', 'replied', 'replied');
    expect(chat.messages.map(outline)).toEqual((await load()).chat.messages.map(outline));
    expect(paid).toEqual(['a']);
  });

  test('after a reload, another wait is answered from behind a held message, and a refusal is a sentence', async () => {
    const { chat: before, load } = await start();
    await before.sendMessage({ text: 'ask' });
    await before.sendMessage({ text: 'one' });
    const { chat } = await load();
    await chat.resumeStream();
    const { id } = chat.messages[1].parts.at(-1);
    await chat.sendMessage(undefined, { body: { answers: { [id]: 'green' } } });
    expect(chat.error.message).toMatch(/^[^{].*red/s);
    await chat.sendMessage(undefined, { body: { answers: { [id]: 'red' } } });
    await settles(chat, 'replied', 'replied');
    expect(chat.messages.map(outline)).toEqual((await load()).chat.messages.map(outline));
  });

  test('a held reply arrives once staff answer, and their path gives the customer 403 and others 404', async () => {
    const staff = { owner: 'staff', allWaits: true, mayAnswer: true };
    const authenticate = (request) => (request.headers.get('x-user') === 'staff' ? staff : byHeader(request));
    const { api, chat, paid, load } = await start({ authenticate });
    void chat.sendMessage({ text: 'pay a' });
    await eventually(() => expect(statuses(chat)).toEqual(['waiting']));
    await chat.sendMessage({ text: 'one' });
    const [{ path }] = (await api.as('staff').get('/waits')).body.waits;
    const answerAs = async (user) => (await api.as(user).post(path, { value: true })).status;
    expect([await answerAs('ada'), await answerAs('bob'), paid]).toEqual([403, 404, []]);
    expect(await answerAs('staff')).toBe(204);
    await settles(chat, 'replied', 'replied');
    expect(chat.messages.map(outline)).toEqual((await load()).chat.messages.map(outline));
  });
});
