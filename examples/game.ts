// A night and a day of Werewolf. Everybody is in the village's hub, and only the wolves are in the den's.
import { agent, createSystem, openai } from 'rolechart';
import { z } from 'zod';

await using system = createSystem({ model: openai('gpt-6.1-sol') });

const player = (name: string, secret: string) =>
  system.spawn(agent({ name, instructions: `You play Werewolf. ${secret} Say one sentence at a time.` }));
const wolves = ['Ada', 'Ben'].map((name) => player(name, 'You are a wolf, and must hide it by day.'));
const villagers = ['Cleo', 'Dev', 'Emil', 'Fay'].map((name) => player(name, 'You are a villager.'));
const players = [...wolves, ...villagers].sort((a, b) => a.name.localeCompare(b.name));

using village = system.hub({ name: 'village', participants: players, announcement: 'Two of you are wolves.' });
using den = system.hub({ name: 'den', participants: wolves, announcement: 'Ada and Ben are the wolves.' });
for (const hub of [village, den]) {
  hub.messages$.subscribe(({ from, content }) => console.log(`[${hub.name}] ${from}: ${content}`));
}

/** A secret ballot: no hub hears the replies. */
async function vote(voters: typeof players, candidates: typeof players) {
  const output = z.object({ name: z.enum(candidates.map(({ name }) => name)) });
  const ballots = await Promise.all(voters.map((voter) => voter.ask('Whom do you pick?', { output, hubs: [] })));
  const count = (name: string) => ballots.filter(({ data }) => data.name === name).length;
  return candidates.reduce((most, other) => (count(other.name) > count(most.name) ? other : most));
}

for (const wolf of wolves) await wolf.ask('It is night. Propose a victim.', { hubs: [den] });
const victim = await vote(wolves, villagers);
village.delete(victim);
village.broadcast({ from: 'Narrator', content: `${victim.name} did not wake up.` });

const living = players.filter((one) => one !== victim);
for (const one of living) await one.ask('It is day. Whom do you suspect?', { hubs: [village] });
const accused = await vote(living, living);
const kind = wolves.includes(accused) ? 'wolf' : 'villager';
village.broadcast({ from: 'Narrator', content: `${accused.name} is banished, and was a ${kind}.` });
