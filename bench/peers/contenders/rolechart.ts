import { agent, createSystem, type Model, tool } from '../../../dist/src/index.js';
import { ANSWER, ARGUMENTS, type Contender, INSTRUCTIONS, newCallId, type Stage, TOOL } from '../contender.ts';

const usage = { inputTokens: 10, outputTokens: 5 };

export const modelFor = ({ think, tool }: Stage): Model => ({
  name: 'instant',
  async call({ messages }) {
    if (think) await think();
    return tool && messages.at(-1)?.role !== 'tool'
      ? { text: '', toolCalls: [{ id: newCallId(), name: TOOL.name, arguments: ARGUMENTS }], finish: 'stop', usage }
      : { text: ANSWER, toolCalls: [], finish: 'stop', usage };
  },
});

export const contender: Contender = (stage) => {
  const system = createSystem({ model: modelFor(stage) });
  const tools = stage.tool ? [tool({ ...TOOL, run: stage.tool })] : [];
  const assistant = agent({ name: 'Assistant', instructions: INSTRUCTIONS, tools });
  return () => {
    const handle = system.spawn(assistant);
    return {
      ask: async (text) => (await handle.ask(text)).content,
      askInterruptibly: (text) => ({ answer: handle.ask(text), interrupt: () => void handle.interrupt() }),
      stop: () => handle.stop(),
    };
  };
};
