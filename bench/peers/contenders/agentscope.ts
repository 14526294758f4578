import { Agent } from '@agentscope-ai/agentscope/agent';
import { getTextContent, type Msg, UserMsg } from '@agentscope-ai/agentscope/message';
import { ChatModelBase, type ChatResponse } from '@agentscope-ai/agentscope/model';
import { Toolkit } from '@agentscope-ai/agentscope/tool';
import { ANSWER, ARGUMENTS, type Contender, INSTRUCTIONS, newCallId, TOOL } from '../contender.ts';

export const contender: Contender = ({ think, tool }) => {
  class InstantModel extends ChatModelBase {
    constructor() {
      super({ modelName: 'instant', stream: false });
    }

    _formatToolChoice = (choice: unknown): unknown => choice;
    _formatToolSchemas = (schemas: unknown[]): unknown[] => schemas;

    async _callAPI(_name: string, { messages }: { messages: unknown[] }): Promise<ChatResponse> {
      if (think) await think();
      const made = { id: newCallId(), created_at: '' };
      const block =
        tool && (messages.at(-1) as Msg).content.at(-1)?.type !== 'tool_result'
          ? { ...made, type: 'tool_call', name: TOOL.name, input: JSON.stringify(ARGUMENTS), state: 'pending' }
          : { ...made, type: 'text', text: ANSWER };
      return { type: 'chat', id: made.id, createdAt: '', content: [block] as ChatResponse['content'] };
    }
  }

  const model = new InstantModel();
  const tools = tool ? [{ name: TOOL.name, description: TOOL.description, inputSchema: TOOL.input, call: tool }] : [];
  const toolkit = new Toolkit({ tools, builtInSkillTool: false });

  return () => {
    const assistant = new Agent({ name: 'Assistant', sysPrompt: INSTRUCTIONS, model, toolkit });
    return {
      ask: async (content) => getTextContent(await assistant.reply({ msgs: UserMsg({ name: 'user', content }) })) ?? '',
      stop: () => {},
    };
  };
};
