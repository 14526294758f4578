import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage, type BaseMessage, SystemMessage } from '@langchain/core/messages';
import type { ChatResult } from '@langchain/core/outputs';
import { tool } from '@langchain/core/tools';
import { MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ANSWER, ARGUMENTS, abortable, type Contender, INSTRUCTIONS, newCallId, TOOL } from '../contender.ts';

export const contender: Contender = (stage) => {
  class InstantModel extends BaseChatModel {
    _llmType(): string {
      return 'instant';
    }

    async _generate(messages: BaseMessage[]): Promise<ChatResult> {
      if (stage.think) await stage.think();
      const message =
        stage.tool && messages.at(-1)?.type !== 'tool'
          ? new AIMessage({ content: '', tool_calls: [{ id: newCallId(), name: TOOL.name, args: ARGUMENTS }] })
          : new AIMessage(ANSWER);
      return { generations: [{ text: message.text, message }] };
    }
  }

  const model = new InstantModel({});
  const instructions = new SystemMessage(INSTRUCTIONS);
  const builder = new StateGraph(MessagesAnnotation)
    .addNode('model', async ({ messages }) => ({ messages: [await model.invoke([instructions, ...messages])] }))
    .addEdge(START, 'model');
  if (stage.tool) {
    const weather = tool(stage.tool, { name: TOOL.name, description: TOOL.description, schema: TOOL.input });
    builder
      .addNode('tools', new ToolNode([weather]))
      .addConditionalEdges('model', toolsCondition)
      .addEdge('tools', 'model');
  }
  const checkpointer = new MemorySaver();
  const graph = builder.compile({ checkpointer });

  let threads = 0;
  return () => {
    const configurable = { thread_id: String(++threads) };
    const ask = async (content: string, signal?: AbortSignal): Promise<string> => {
      const { messages } = await graph.invoke({ messages: [{ role: 'user', content }] }, { configurable, signal });
      return messages.at(-1)?.text ?? '';
    };
    return {
      ask,
      askInterruptibly: (text) => abortable((signal) => ask(text, signal)),
      stop: () => checkpointer.deleteThread(configurable.thread_id),
    };
  };
};
