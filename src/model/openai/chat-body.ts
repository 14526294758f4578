import type { Attachment, Json } from '../../../machines/message.ts';
import type { JsonSchema, ModelRequest, PromptMessage } from '../../runtime/api/model.ts';
import { alternating, dataUrl, fileName, mayCall, withSchema, withToolFilesApart } from '../client/prompt.ts';
import { strictSchema } from '../client/strict-schema.ts';
import type { Dialect, JsonMode, Sent } from './dialect.ts';

/** The request as `POST /chat/completions` takes it, in a server's dialect. */
export function chatBody(model: string, request: ModelRequest, dialect: Dialect): Sent {
  const { tools = [], toolChoice, maxTokens, temperature } = request;
  const [json, format] = responseFormat(request, dialect.json);
  const body = {
    model,
    messages: alternating(withToolFilesApart(withSchema(request))).map((message) => wireMessage(message, dialect)),
    stream: dialect.stream,
    ...(dialect.stream && dialect.streamOptions && { stream_options: { include_usage: true } }),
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

type Format = { type: string; json_schema?: { name: string; schema: JsonSchema; strict?: true } };

export function responseFormat(request: ModelRequest, mode: JsonMode): [JsonMode, Format?] {
  const { schema } = request;
  // Local servers enforce a format with a grammar, which leaves the model no way to call a tool.
  if (!schema || mayCall(request)) return ['prompt'];
  const strict = mode === 'strict' && strictSchema(schema);
  if (strict) return [mode, { type: 'json_schema', json_schema: { name: 'reply', schema: strict, strict: true } }];
  if (mode === 'strict' || mode === 'json_schema') {
    return ['json_schema', { type: 'json_schema', json_schema: { name: 'reply', schema } }];
  }
  return mode === 'json_object' && schema.type === 'object' ? [mode, { type: 'json_object' }] : ['prompt'];
}

function filePart(file: Attachment): object {
  const [kind, subtype = ''] = file.mediaType.split('/');
  if (kind === 'image') return { type: 'image_url', image_url: { url: dataUrl(file) } };
  if (kind !== 'audio') return { type: 'file', file: { filename: fileName(file), file_data: dataUrl(file) } };
  const format = subtype === 'mpeg' ? 'mp3' : subtype.replace(/^(?:x-|vnd\.)/, '').replace('wave', 'wav');
  return { type: 'input_audio', input_audio: { data: file.data, format } };
}

function wireMessage(message: PromptMessage, dialect: Dialect): object {
  const { role, content } = message;
  if (message.role === 'tool') return { role, content, tool_call_id: message.toolCallId };
  if (message.role !== 'assistant') {
    if (!message.files?.length) return { role, content };
    return { role, content: [...message.files.map(filePart), ...(content ? [{ type: 'text', text: content }] : [])] };
  }
  const echoed = (echo: Json | undefined): object => {
    if (dialect.echo === 'dropped' || typeof echo !== 'object' || Array.isArray(echo)) return {};
    // Another kind of model may have had the conversation before.
    const { responses: _responses, aiSdk: _aiSdk, ...own } = Object(echo);
    return own;
  };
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
