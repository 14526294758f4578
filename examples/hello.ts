import { agent, createSystem, openai } from 'rolechart';

const poet = agent({ name: 'Poet', instructions: 'You answer in a haiku.' });
const reply = await createSystem({ model: openai('gpt-5') })
  .spawn(poet)
  .ask('What is a statechart?');
console.log(reply.content);
