import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { actor, contents, deferred, echo, settle, testSystem } from '../support.ts';

function room(options) {
  const system = testSystem();
  const [alice, bob, carol] = ['Alice', 'Bob', 'Carol'].map((name) => system.spawn(echo(name)));
  return { system, alice, bob, carol, hub: system.hub({ participants: [alice, bob], ...options }) };
}

const heard = async (role) =>
  contents((await role.memory()).filter(({ from, content }) => from !== role.name && content !== '?'));

test('the announcement and every reply are broadcast, and no prompt is', async () => {
  const { alice, bob } = room({ announcement: 'Topic' });
  await alice.ask('?');
  expect([await heard(alice), contents(await bob.memory())]).toEqual([['Topic'], ['Topic', 'Alice: ?']]);
});

test('with automatic broadcast off, only a manual one is heard, and not by its sender', async () => {
  const { alice, bob, hub } = room({ autoBroadcast: false });
  const reply = await alice.ask('?');
  expect(await heard(bob)).toEqual([]);
  hub.broadcast(reply);
  hub.broadcast(reply);
  hub.broadcast({ from: 'Alice', content: 'in her name' });
  hub.setAutoBroadcast(true);
  await alice.ask('?');
  expect(await heard(bob)).toEqual(['Alice: ?', 'in her name', 'Alice: ?']);
  expect(await alice.memory()).toHaveLength(4);
});

test('one who is added hears from then on, and one who is deleted neither hears nor is heard', async () => {
  const { alice, bob, carol, hub } = room({ announcement: 'Topic' });
  hub.add(carol);
  hub.add(carol);
  hub.delete(bob);
  hub.delete(bob);
  await Promise.all([alice.ask('?'), bob.ask('?')]);
  expect(await Promise.all([alice, bob, carol].map(heard))).toEqual([['Topic'], ['Topic'], ['Alice: ?']]);
});

test('one who is deleted in mid-turn is not heard', async () => {
  const { system, alice, hub } = room();
  const gate = deferred();
  const slow = system.spawn(actor('Slow', () => gate));
  hub.add(slow);
  const asked = slow.ask('?');
  hub.delete(slow);
  gate.resolve('late');
  await asked;
  expect(await heard(alice)).toEqual([]);
});

test('hubs nest: an ask can pick the inner one, and closing it leaves the outer as it was', async () => {
  const { system, alice, bob, carol, hub } = room();
  hub.add(carol);
  {
    using inner = system.hub({ name: 'wolves', participants: [alice, bob] });
    await alice.ask('1', { hubs: [inner] });
    await alice.ask('2', { hubs: ['wolves'] });
    await alice.ask('3', { hubs: [] });
    await alice.ask('4');
  }
  await alice.ask('5');
  expect(await heard(bob)).toEqual(['Alice: 1', 'Alice: 2', 'Alice: 4', 'Alice: 5']);
  expect(await heard(carol)).toEqual(['Alice: 4', 'Alice: 5']);
  await expect(alice.ask('6', { hubs: ['wolves'] })).rejects.toThrow('Alice is in no hub named "wolves"');
});

test('a private message reaches only those that it names, and the event says who got it', async () => {
  const { system, alice, bob, hub } = room({ name: 'floor' });
  hub.broadcast({ content: 'psst', to: 'Bob' });
  expect([await heard(alice), await heard(bob)]).toEqual([[], ['psst']]);
  expect(system.eventsOf('message.published')).toMatchObject([{ hubs: ['floor'], recipients: ['Bob'] }]);
});

test('a close completes messages$, ends the broadcasts, and stops nobody', async () => {
  const { alice, bob, hub } = room();
  const messages = lastValueFrom(hub.messages$.pipe(toArray()));
  hub.broadcast('last');
  hub.close();
  await alice.ask('?');
  expect([contents(await messages), await heard(bob)]).toEqual([['last'], ['last']]);
  expect(() => hub.broadcast('x')).toThrow('is closed');
  expect(() => hub.add(bob)).toThrow('is closed');
});

test('a role that stops leaves its hubs, and two of one name cannot share one', async () => {
  const { system, bob, hub } = room();
  const twin = system.spawn(echo('Bob'));
  expect(() => hub.add(twin)).toThrow('already has a participant named Bob');
  await bob.stop();
  hub.add(twin);
  hub.broadcast('hello');
  await settle();
  expect([await heard(bob), await heard(twin)]).toEqual([[], ['hello']]);
});

test('a role that is named user hears what the caller broadcasts', async () => {
  const system = testSystem();
  const user = system.spawn(echo('user'));
  system.hub({ participants: [user], announcement: 'Welcome.' });
  await user.ask('Hi');
  expect(contents(await user.memory())).toEqual(['Welcome.', 'Hi', 'user: Hi']);
});
