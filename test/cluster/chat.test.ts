import { createSystem } from 'rolechart';
import { cluster, postgres } from 'rolechart/cluster';
import { chatResponse } from 'rolechart/http';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { clerk, eventually, outline, PIXEL, sdkChat, VERSIONS } from '../http/chat/clients.ts';
import { testSystem } from '../support.ts';
import { startPostgres } from './postgres.ts';

const [[, sdk]] = VERSIONS;

const server = await startPostgres();
afterAll(() => server.stop());

/** As on a serverless host: each request has a system, which stops once its response has ended and its turn rests. */
function serverless(role, optionsOf) {
  const stops = [];
  onTestFinished(() => Promise.all(stops).then(() => {}));
  return async (url, init?) => {
    const [system, turns] = [createSystem(optionsOf()), []];
    const options = { system, role, caller: { owner: 'ada', mayAnswer: true }, waitUntil: (turn) => turns.push(turn) };
    const response = await chatResponse(new Request(url, init), options);
    const body = response.body && (await response.text());
    stops.push(Promise.all(turns).then(() => system.stop()));
    return new Response(body, response);
  };
}

describe.each(['the functions work', 'a worker works'])('with a system for each request, where %s', (who) => {
  test('a chat has files, parallel approvals, a held message and an edit', async () => {
    const [url, { role, paid }] = [await server.database(), clerk()];
    const hasWorker = who === 'a worker works';
    if (hasWorker) await testSystem(cluster(url)).recover([role]);
    const fetch = serverless(role, () => (hasWorker ? cluster(url) : { store: postgres(url) }));
    const api = 'http://app/chat';
    const chat = sdkChat(sdk, '', { transport: new sdk.DefaultChatTransport({ api, fetch }) });
    const history = async () => (await (await fetch(`${api}/c`)).json()).messages.flatMap(outline);

    const file = { type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${PIXEL}` };
    await chat.sendMessage({ text: 'see', files: [file] });
    await chat.sendMessage({ text: 'pay a b' });
    const [a, b] = chat.lastMessage.parts.flatMap(({ approval }) => approval?.id ?? []);
    await chat.sendMessage({ text: 'hello' });
    expect(chat.lastMessage.metadata.status).toBe('held');
    await chat.addToolApprovalResponse({ id: a, approved: false });
    await chat.addToolApprovalResponse({ id: b, approved: true });
    await chat.sendMessage();
    await eventually(async () => expect((await history()).at(-1)).toBe('Reply 4 to hello'));
    await chat.sendMessage({ text: 'bye', messageId: chat.messages[4].id });

    const calls = ['tool-pay output-denied', 'tool-pay output-available'];
    const said = ['file image/png', 'see', 'Reply 1 to see', 'pay a b', 'One moment.', ...calls, 'Result: receipt 1'];
    expect([chat.error, paid, await history()]).toEqual([undefined, ['b'], [...said, 'bye', 'Reply 5 to bye']]);
    expect(chat.messages.flatMap(outline)).toEqual(await history());
  });
});
