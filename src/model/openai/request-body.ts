import type { Json } from '../../../machines/message.ts';
import type { JsonSchema, ModelRequest, PromptMessage } from '../../runtime/api/model.ts';
import type { Dialect, JsonMode, Sent } from './dialect.ts';
import { strictSchema } from './strict-schema.ts';

/** The request as `POST /chat/completions` takes it, in a server's dialect. */
export function requestBody(model: string, request: ModelRequest, dialect: Dialect): Sent {
  const { schema, tools = [], toolChoice, maxTokens, temperature } = request;
  // Local servers enforce a format with a grammar, which leaves the model no way to call a tool.
  const mayCall = tools.length > 0 && toolChoice !== 'none';
  const [json, format] = schema && !mayCall ? responseFormat(schema, dialect.json) : (['prompt'] as const);
  const messages = schema ? withSchema(request.messages, schema, mayCall) : request.messages;
  const body = {
    model,
    messages: messages.map((message) => wireMessage(message, dialect)),
    stream: true,
    ...(dialect.streamOptions && { stream_options: { include_usage: true } }),
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, parameters }) => ({
        type: 'function',
        function: { name, description, parameters },
      })),
      ...(toolChoice && { tool_choice: toolChoice }),
    }),
    ...(format && { response_format: format }),
    ...(maxTokens !== undefined && { [dialect.tokenLimit]: maxTokens }),
    ...(temperature !== undefined && dialect.temperature && { temperature }),
  };
  return { body, json };
}

function responseFormat(schema: JsonSchema, mode: JsonMode): [JsonMode, object?] {
  const strict = mode === 'strict' && strictSchema(schema);
  if (strict) return [mode, { type: 'json_schema', json_schema: { name: 'reply', schema: strict, strict: true } }];
  if (mode === 'strict' || mode === 'json_schema') {
    return ['json_schema', { type: 'json_schema', json_schema: { name: 'reply', schema } }];
  }
  return mode === 'json_object' && schema.type === 'object' ? [mode, { type: 'json_object' }] : ['prompt'];
}

// Many servers enforce a schema without showing it to the model, and some ignore it. It goes late in the prompt, so
// that a provider can still cache the start.
function withSchema(messages: readonly PromptMessage[], schema: JsonSchema, mayCall: boolean): PromptMessage[] {
  const lead = mayCall ? 'When you need no more tools, answer' : 'Answer';
  const ask = `${lead} with one JSON value and nothing else. It must be valid under this JSON Schema:\n${JSON.stringify(schema)}`;
  const at = messages.findLastIndex(({ role }) => role === 'user');
  if (at < 0) return [...messages, { role: 'user', content: ask }];
  return messages.with(at, { role: 'user', content: `${messages[at]?.content}\n\n${ask}` });
}

function wireMessage(message: PromptMessage, dialect: Dialect): object {
  const { role, content } = message;
  if (message.role === 'tool') return { role, content, tool_call_id: message.toolCallId };
  if (message.role !== 'assistant') return { role, content };
  const echoed = (echo: Json | undefined): object =>
    dialect.echo !== 'dropped' && typeof echo === 'object' && !Array.isArray(echo) ? { ...echo } : {};
  const calls = message.toolCalls?.map((call) => ({
    ...echoed(call.echo),
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
  }));
  return {
    ...(dialect.echo === 'required' && { reasoning_content: '' }),
    ...echoed(message.echo),
    role,
    ...(calls?.length ? { content: content || null, tool_calls: calls } : { content }),
  };
}
