import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { start } from '../trials/processes.ts';
import { fixture, sample } from './version-1.ts';

export const SAMPLES = readdirSync(fixture(''))
  .filter((name) => name.endsWith('.jsonl'))
  .map((name) => sample(name.slice(0, -'.jsonl'.length)));

const WAITING = 'approval,inbox,timed-tool,repeated-call,streamed-child';

const entriesOf = ({ commits }) => JSON.parse(`[${commits.map(({ entries }) => entries)}]`);
const waitingIn = async (store) => (await store.waits()).waits.map(({ runId }) => runId).join();

export function upgrader(place) {
  const process = start('test/stored/upgrader.ts', [place], {});
  onTestFinished(() => void process.child.kill('SIGKILL'));
  return process;
}

async function expectAsStored(store) {
  for (const stored of SAMPLES) {
    const { id, details, cursor } = stored.run;
    expect(await store.get(id)).toMatchObject({ ...JSON.parse(details), cursor, status: 'active' });
    expect(await store.read(id, 0)).toEqual(entriesOf(stored));
    expect(await store.inbox(id)).toHaveLength(stored.inbox.length);
    expect(await store.checkpoint(id)).toBeUndefined();
    const turn = entriesOf(stored).findLast(({ type }) => type === 'turn.queued');
    if (turn) expect(await store.locate(id, turn.replyId)).toBe(turn.cursor);
  }
}

export async function expectWhole(store) {
  onTestFinished(() => store.close());
  expect(await waitingIn(store)).toBe(WAITING);
  await expectAsStored(store);
}

/**
 * `placeWith(samples)` makes a store of format 1, `connect(place)` opens it, and `formatOf(place)` asks the database.
 * `appendAsBefore(place, runId, entry)` writes as a process of the first release does.
 */
export function upgrades({ placeWith, connect, formatOf, appendAsBefore }) {
  test('reading leaves format 1 as it is, and after the first write all is there, with its waits', async () => {
    const place = await placeWith(SAMPLES);
    const store = connect(place);
    await expectAsStored(store);
    expect([(await store.list()).total, await formatOf(place)]).toEqual([SAMPLES.length, 1]);
    await store.claim('team', 1);
    expect(await formatOf(place)).toBe(2);
    await expectWhole(store);
  });

  test('processes may upgrade at once', async () => {
    const place = await placeWith(SAMPLES);
    const results = await Promise.all([1, 2, 3].map(() => upgrader(place).ended));
    expect(results).toMatchObject(Array(3).fill({ code: 0, stdout: `${WAITING}\n` }));
    await expectWhole(connect(place));
  });

  test('an old run that is written to before it is indexed has its old waits and ids', async () => {
    const store = connect(await placeWith(SAMPLES));
    const { cursor } = await store.get('approval');
    const asked = entriesOf(sample('approval')).find(({ type }) => type === 'turn.queued');
    const again = { type: 'note.remembered', message: asked.message.id, at: 1, cursor: cursor + 1 };
    await store.append(await store.claim('approval', 1000), { entries: [again], handled: [] });
    expect(await waitingIn(store)).toBe(WAITING);
    expect(await store.locate('approval', asked.message.id)).toBe(asked.cursor);
    await store.close();
  });

  test('what a process of the first release writes after the upgrade is seen', async () => {
    const place = await placeWith(SAMPLES);
    const store = connect(place);
    const [{ wait }] = (await store.waits()).waits;
    const cursor = (await store.get('approval')).cursor + 1;
    await appendAsBefore(place, 'approval', { type: 'wait.closed', waitId: wait.id, answered: true, at: 1, cursor });
    expect(await waitingIn(store)).toBe(WAITING.replace('approval,', ''));
    await store.close();
  });
}
