import { agent, createSystem, openai } from 'rolechart';

const poet = agent({ name: 'Poet', instructions: 'You answer in a haiku.' });
const reply = await createSystem({ model: openai('gpt-6.1-sol') })
  .spawn(poet)
  .ask('What is a statechart?');
console.log(reply.content);
