// A coordinator splits a question and spawns a researcher for each part. They share its budget and end with its turn.
import { agent, createSystem, openai, role } from 'rolechart';
import { z } from 'zod';

const researcher = agent({ name: 'Researcher', instructions: 'Answer in three sentences, and say what is uncertain.' });

const Plan = z.object({ questions: z.array(z.string()).min(1).max(4) });

const coordinator = role({
  name: 'Coordinator',
  actions: {
    Research: {
      async run({ message, model, spawn }) {
        const { questions } = await model.object(Plan, `Split this into separate questions: ${message.content}`);
        const findings = await Promise.all(
          questions.map((question, index) => spawn(researcher, { name: `Researcher ${index + 1}` }).ask(question)),
        );
        const notes = findings.map(({ content }, index) => `${questions[index]}\n${content}`).join('\n\n');
        return model.text(`${notes}\n\nFrom these findings alone, answer: ${message.content}`);
      },
    },
  },
});

await using system = createSystem({ model: openai('gpt-6.1-sol'), budget: { tokens: 50_000 } });
system.events$.subscribe((event) => event.type === 'role.started' && console.log(`${event.role} started.`));

const lead = system.spawn(coordinator);
console.log((await lead.ask('Should a small town heat its school with a heat pump?')).content);
console.log(`${(await lead.usage()).calls} calls of the model.`);
