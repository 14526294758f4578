import { Agent, MemorySession, type Model, Runner, setTracingDisabled, tool, Usage } from '@openai/agents';
import { ANSWER, ARGUMENTS, abortable, type Contender, INSTRUCTIONS, newCallId, TOOL } from '../contender.ts';

setTracingDisabled(true);

export const contender: Contender = (stage) => {
  const model: Model = {
    async getResponse({ input }) {
      if (stage.think) await stage.think();
      const usage = new Usage({ inputTokens: 10, outputTokens: 5, totalTokens: 15 });
      const last = typeof input === 'string' ? undefined : input.at(-1);
      if (stage.tool && last?.type !== 'function_call_result') {
        const call = { callId: newCallId(), name: TOOL.name, arguments: JSON.stringify(ARGUMENTS) };
        return { usage, output: [{ type: 'function_call', status: 'completed', ...call }] };
      }
      const content = [{ type: 'output_text' as const, text: ANSWER }];
      return { usage, output: [{ type: 'message', role: 'assistant', status: 'completed', content }] };
    },
    getStreamedResponse() {
      throw new Error('The benchmark does not stream.');
    },
  };
  const { name, description, input: parameters } = TOOL;
  const tools = stage.tool ? [tool({ name, description, parameters, execute: stage.tool })] : [];
  const assistant = new Agent({ name: 'Assistant', instructions: INSTRUCTIONS, model, tools });
  const runner = new Runner({ tracingDisabled: true });

  return () => {
    const session = new MemorySession();
    const ask = async (text: string, signal?: AbortSignal): Promise<string> =>
      (await runner.run(assistant, text, { session, signal })).finalOutput ?? '';
    return { ask, askInterruptibly: (text) => abortable((signal) => ask(text, signal)), stop: () => {} };
  };
};
