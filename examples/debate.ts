// Two agents argue in a hub until a moderator has the answer, for at most three rounds.
import { agent, createSystem, debate, openai } from 'rolechart';

const panel = debate({
  debaters: [
    agent({ name: 'Ada', instructions: 'Argue for one repository for all services. Be brief.' }),
    agent({ name: 'Ben', instructions: 'Argue for a repository for each service. Be brief.' }),
  ],
  moderator: agent({ name: 'Moderator', instructions: 'End the debate when no new reason comes up.' }),
  maxRounds: 3,
});

await using system = createSystem({ model: openai('gpt-6.1-sol') });
const run = system.start(panel, { topic: 'How should a team of eight keep its five services?' });
const { finished, answer, rounds, messages } = await run.result;

for (const { from, content } of messages) console.log(`${from}: ${content}`);
console.log(`${finished ? 'Settled' : 'Still open'} after round ${rounds}: ${answer}`);
