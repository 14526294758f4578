import type { Attachment, Json } from '../../machines/message.ts';
import { alternating, mayCall, withSchema, withToolFilesApart } from '../model/client/prompt.ts';
import { strictSchema } from '../model/client/strict-schema.ts';
import type { ModelRequest, PromptMessage } from '../runtime/api/model.ts';
import type { AiSdkOptions, ProviderModel } from './ai-sdk.ts';

/** The `echo` of a reply has this under `aiSdk`: its parts in order, each with what its provider signed it with. */
export type ProviderEcho = {
  readonly provider: string;
  readonly parts: readonly EchoedPart[];
};

/** Only reasoning keeps its text here. That of the others is in the message. */
export type EchoedPart = { type: string; text?: string; kind?: string; providerOptions?: Json };

const EPHEMERAL = { cacheControl: { type: 'ephemeral' } };
const CACHED = { anthropic: EPHEMERAL, openrouter: EPHEMERAL, bedrock: { cachePoint: { type: 'default' } } };

/** The request as `doStream` and `doGenerate` take it. Unless `binds`, only the prompt asks for the schema. */
export function callOptions(model: ProviderModel, request: ModelRequest, settings: AiSdkOptions, binds: boolean) {
  const { schema, tools, toolChoice, maxTokens, temperature } = request;
  const { providerOptions = {}, cache, reasoningEffort, headers } = settings;
  // Bedrock's provider deletes calls and results from a prompt that allows no call.
  const inWords = model.provider === 'amazon-bedrock' && !mayCall(request);
  const messages = alternating(
    inWords ? withToolsInWords(withSchema(request)) : withToolFilesApart(withSchema(request)),
  );
  const prompt = promptOf(messages, model).map((message, at, all) => ({
    ...message,
    ...(cache && (message.role === 'system' || at === all.length - 1) && { providerOptions: CACHED }),
  }));
  // A format leaves many models no way to call a tool, and most providers take only an object.
  const format = binds && schema?.type === 'object' && !mayCall(request) ? schema : undefined;
  const strict = format && strictSchema(format);
  // Left alone, OpenAI's provider has the server keep the conversation, and calls every schema strict.
  const own = /^(?:openai|azure)\b/.exec(model.provider)?.[0];
  const defaults = own && { [own]: { store: false, strictJsonSchema: Boolean(strict), ...providerOptions[own] } };
  return {
    prompt,
    maxOutputTokens: maxTokens,
    temperature,
    tools: tools?.map(({ name, description, parameters }) => ({
      type: 'function',
      name,
      description,
      inputSchema: parameters,
    })),
    toolChoice: tools?.length && toolChoice ? { type: toolChoice } : undefined,
    responseFormat: format && { type: 'json', name: 'reply', schema: strict ?? format },
    reasoning: reasoningEffort,
    providerOptions: { ...providerOptions, ...defaults },
    headers,
    includeRawChunks: /anthropic/.test(model.provider),
  };
}

/** The results of one round are one message. Gemini refuses a turn that answers only some of its calls. */
function promptOf(messages: readonly PromptMessage[], model: ProviderModel): { role: string; content: unknown }[] {
  const toolNames = new Map<string, string>();
  const prompt: { role: string; content: string | object[] }[] = [];
  for (const message of messages) {
    const [last, content] = [prompt.at(-1), contentOf(message, model, toolNames)];
    if (message.role === 'tool' && last?.role === 'tool') (last.content as object[]).push(...(content as object[]));
    else prompt.push({ role: message.role, content });
  }
  return prompt;
}

function withToolsInWords(messages: readonly PromptMessage[]): PromptMessage[] {
  const calls = new Map<string, string>();
  return messages.flatMap((message): PromptMessage[] => {
    const { content } = message;
    if (message.role === 'tool') {
      return [{ role: 'user', content: `${calls.get(message.toolCallId)} gave:\n${content}`, files: message.files }];
    }
    if (message.role !== 'assistant' || !message.toolCalls) return [message];
    for (const call of message.toolCalls) calls.set(call.id, `${call.name}(${JSON.stringify(call.arguments)})`);
    return content ? [{ role: 'assistant', content }] : [];
  });
}

/** A call may be another model's, with an id such as Kimi's `functions.add:0`, which Claude refuses. */
const idFor = ({ provider }: ProviderModel, id: string): string =>
  /anthropic|bedrock/.test(provider) ? id.replace(/[^\w-]/g, '_') : id;

function contentOf(message: PromptMessage, model: ProviderModel, toolNames: Map<string, string>): string | object[] {
  const { content } = message;
  const text = content.trim() ? [{ type: 'text', text: content }] : [];
  if (message.role === 'system') return content;
  if (message.role === 'tool') {
    const { toolCallId: id } = message;
    const output = { type: 'text', value: content };
    return [{ type: 'tool-result', toolCallId: idFor(model, id), toolName: toolNames.get(id) ?? '', output }];
  }
  if (message.role !== 'assistant') return [...(message.files ?? []).map((file) => filePart(file, model)), ...text];

  const calls = (message.toolCalls ?? []).map(({ id, name, arguments: given }) => {
    toolNames.set(id, name);
    // Anthropic and Google refuse a prompt in which a model's mistaken arguments are no object.
    const input = typeof given === 'object' && given !== null && !Array.isArray(given) ? given : { value: given };
    return { type: 'tool-call', toolCallId: idFor(model, id), toolName: name, input };
  });
  const echo: ProviderEcho | undefined = Object(message.echo).aiSdk;
  const signed = (echo?.provider === model.provider ? echo.parts : []).flatMap((part): object[] => {
    const source = part.type === 'text' ? text : part.type === 'tool-call' ? calls : [{}];
    return source.splice(0, 1).map((filled) => ({ ...part, ...filled }));
  });
  return [...signed, ...text, ...calls];
}

const filePart = ({ mediaType, data, name }: Attachment, { specificationVersion }: ProviderModel): object => ({
  type: 'file',
  mediaType,
  filename: name,
  data: specificationVersion === 'v3' ? data : { type: 'data', data },
});
