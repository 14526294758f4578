import { type LanguageModel, type ModelMessage, ToolLoopAgent, tool } from 'ai';
import { ANSWER, ARGUMENTS, abortable, type Contender, INSTRUCTIONS, newCallId, TOOL } from '../contender.ts';

const usage = {
  inputTokens: { total: 10, noCache: 10, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: 5, text: 5, reasoning: undefined },
};

export const contender: Contender = (stage) => {
  // Not its mock model, which keeps every request and would count against its memory.
  const model: LanguageModel = {
    specificationVersion: 'v4',
    provider: 'bench',
    modelId: 'instant',
    supportedUrls: {},
    async doGenerate({ prompt }) {
      if (stage.think) await stage.think();
      if (stage.tool && prompt.at(-1)?.role !== 'tool') {
        const call = { toolCallId: newCallId(), toolName: TOOL.name, input: JSON.stringify(ARGUMENTS) };
        const finishReason = { unified: 'tool-calls' as const, raw: undefined };
        return { content: [{ type: 'tool-call', ...call }], finishReason, usage, warnings: [] };
      }
      const finishReason = { unified: 'stop' as const, raw: undefined };
      return { content: [{ type: 'text', text: ANSWER }], finishReason, usage, warnings: [] };
    },
    doStream: () => Promise.reject(new Error('The benchmark does not stream.')),
  };
  const tools = stage.tool && {
    [TOOL.name]: tool({ description: TOOL.description, inputSchema: TOOL.input, execute: stage.tool }),
  };
  const assistant = new ToolLoopAgent({ model, instructions: INSTRUCTIONS, tools });

  return () => {
    const messages: ModelMessage[] = [];
    const ask = async (content: string, abortSignal?: AbortSignal): Promise<string> => {
      messages.push({ role: 'user', content });
      const { text, responseMessages } = await assistant.generate({ messages, abortSignal });
      messages.push(...responseMessages);
      return text;
    };
    return { ask, askInterruptibly: (text) => abortable((signal) => ask(text, signal)), stop: () => {} };
  };
};
