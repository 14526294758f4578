import { join } from 'node:path';
import { AbstractChat, DefaultChatTransport } from 'ai';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { DONE, delta, mockServer } from '../model/server.ts';
import { filesOf, writeFiles } from '../recipes/recipe.ts';
import { deferred } from '../support.ts';
import { appWith } from './app.ts';
import { SQLITE_DRIVER } from './bundle.ts';

const recipe = filesOf('nextjs');

/** What `create-next-app` makes, and a sign-in. */
const OWN = {
  'tsconfig.json': JSON.stringify({ compilerOptions: { strict: true, skipLibCheck: true, paths: { '@/*': ['./*'] } } }),
  'app/layout.tsx': `export default function Layout({ children }: { children: React.ReactNode }) {
    return <html lang="en"><body>{children}</body></html>;
  }`,
  'lib/auth.ts': `import { cookies } from 'next/headers';
    export async function currentUser() {
      const id = (await cookies()).get('user')?.value;
      return id ? { id } : undefined;
    }`,
};

let app: Awaited<ReturnType<typeof appWith>>;

beforeAll(async () => {
  const packages = 'next@16 react@19 react-dom@19 ai@6 @ai-sdk/react@3 typescript@5 @types/react@19 @types/node@20';
  app = await appWith('next', { ...OWN, ...recipe }, packages.split(' '));
});

async function start(model) {
  const env = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test', NO_COLOR: '1' };
  const next = join(app.cwd, 'node_modules/next/dist/bin/next');
  const server = app.run({ env, reject: false })`${process.execPath} ${next} start --hostname 127.0.0.1 --port 0`;
  const kill = () => server.kill('SIGKILL') && server;
  onTestFinished(async () => void (await kill()));
  let said = '';
  server.stdout.on('data', (chunk) => {
    said += chunk;
  });
  await vi.waitUntil(() => said.includes('Ready'), 60_000);
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(said);
  const get = (path, user?) => fetch(url + path, { headers: user ? { cookie: `user=${user}` } : {} });
  return { url, get, kill };
}

/** The client under `useChat`. */
function chatAt(api, id) {
  const state = {
    status: 'ready',
    messages: [],
    pushMessage: (message) => state.messages.push(message),
    replaceMessage: (at, message) => state.messages.splice(at, 1, message),
    snapshot: structuredClone,
  };
  return new AbstractChat({ id, state, transport: new DefaultChatTransport({ api, headers: { cookie: 'user=ada' } }) });
}

const textsOf = ({ messages }) => messages.map(({ parts }) => parts.map(({ text = '' }) => text).join(''));

describe.each([
  ['recipe', recipe['next.config.ts']],
  ['bundled', `export default { serverExternalPackages: ['${SQLITE_DRIVER}'] };`],
])('a production build of Next.js: %s', (id, config) => {
  beforeAll(async () => {
    writeFiles(app.cwd, { 'next.config.ts': config });
    await app.run`next build`;
  });

  test('keeps a conversation across a kill, for its owner alone', async () => {
    const model = await mockServer(['Hello, Ada.', 'Ada.']);
    const before = await start(model);
    const first = chatAt(`${before.url}/api/chat`, id);
    await first.sendMessage({ text: 'I am Ada.' });
    expect(textsOf(first)).toEqual(['I am Ada.', 'Hello, Ada.']);
    expect(await (await before.get(`/chat/${id}`)).text()).toContain('aria-label="Message"');
    await before.kill();

    const { url, get } = await start(model);
    await chatAt(`${url}/api/chat`, id).sendMessage({ text: 'Who am I?' });
    const said = ['I am Ada.', 'Hello, Ada.', 'Who am I?'];
    expect(model.requests[1].body.messages.slice(1).map(({ content }) => content)).toEqual(said);
    expect(textsOf(await (await get(`/api/chat/${id}`, 'ada')).json())).toEqual([...said, 'Ada.']);
    expect(await (await get(`/api/chat/${id}`, 'bob')).text()).not.toContain('Ada');
    expect([(await get(`/api/chat/${id}`)).status, (await get('/api/chat/a%20b', 'ada')).status]).toEqual([401, 422]);
  });

  test('with a system for each request, finishes a turn whose client has left', async () => {
    const left = deferred();
    async function* chunks() {
      yield delta({ content: 'One, ' });
      await left;
      yield* [delta({ content: 'two.' }, 'stop'), DONE];
    }
    const model = await mockServer([{ chunks: chunks() }, 'Three.']);
    const { url, get } = await start(model);
    const chat = chatAt(`${url}/api/serverless`, `${id}-2`);
    const sent = chat.sendMessage({ text: 'Count.' });
    await vi.waitUntil(() => textsOf(chat)[1], 60_000);
    await Promise.all([chat.stop(), sent]);
    const stored = async () => textsOf(await (await get(`/api/serverless/${id}-2`, 'ada')).json());
    await stored();
    left.resolve();
    await vi.waitFor(async () => expect(await stored()).toEqual(['Count.', 'One, two.']), 60_000);
    await chat.sendMessage({ text: 'Go on.' });
    expect([textsOf(chat).at(-1), model.requests.length]).toEqual(['Three.', 2]);
  });
});
