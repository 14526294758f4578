import type { Attachment, Json } from '../../../machines/message.ts';
import type { ModelRequest, PromptMessage } from '../../runtime/api/model.ts';
import { alternating, dataUrl, fileName, withSchema } from '../client/prompt.ts';
import { responseFormat } from './chat-body.ts';
import type { Dialect, Sent } from './dialect.ts';

/** OpenAI refuses a lower limit. */
const LEAST_OUTPUT_TOKENS = 16;

/** The `echo` of a reply or of a call has this under `responses`. */
export type ResponsesEcho = {
  /** The items that came just before it. */
  readonly reasoning: readonly Json[];
  readonly phase?: string;
};

/** The request as `POST /responses` takes it. `given` has the user's fields, of which two are added to. */
export function responsesBody(
  model: string,
  request: ModelRequest,
  dialect: Dialect,
  given: { readonly text?: Json; readonly include?: Json },
): Sent {
  const { tools = [], toolChoice, maxTokens, temperature } = request;
  const [json, format] = responseFormat(request, dialect.json);
  const schema = format?.json_schema && { strict: false, ...format.json_schema };
  const body = {
    model,
    input: alternating(withSchema(request)).flatMap((message) => itemsOf(message, dialect)),
    stream: dialect.stream,
    // The conversation is ours to keep, so reasoning must come back in a form that can be sent again.
    store: false,
    ...(dialect.echo !== 'dropped' && {
      include: [...new Set([given.include ?? [], 'reasoning.encrypted_content'].flat())],
    }),
    ...(tools.length > 0 && {
      // By default this API makes a tool strict, and so every optional argument required.
      tools: tools.map(({ name, description, parameters }) => ({
        type: 'function',
        name,
        description,
        parameters,
        strict: false,
      })),
      ...(toolChoice && { tool_choice: toolChoice }),
    }),
    ...(format && { text: { ...Object(given.text), format: { type: format.type, ...schema } } }),
    ...(maxTokens !== undefined && { max_output_tokens: Math.max(LEAST_OUTPUT_TOKENS, maxTokens) }),
    ...(temperature !== undefined && dialect.temperature && { temperature }),
  };
  return { body, json };
}

function itemsOf(message: PromptMessage, dialect: Dialect): unknown[] {
  const { role, content } = message;
  if (message.role === 'tool') {
    return [{ type: 'function_call_output', call_id: message.toolCallId, output: contentOf(content, message.files) }];
  }
  if (message.role !== 'assistant') return [{ type: 'message', role, content: contentOf(content, message.files) }];
  const echoed = (echo: Json | undefined): ResponsesEcho =>
    (dialect.echo !== 'dropped' && Object(echo).responses) || { reasoning: [] };
  const { reasoning, phase } = echoed(message.echo);
  return [
    ...reasoning,
    ...(content ? [{ type: 'message', role, content, phase }] : []),
    ...(message.toolCalls ?? []).flatMap((call) => [
      ...echoed(call.echo).reasoning,
      { type: 'function_call', call_id: call.id, name: call.name, arguments: JSON.stringify(call.arguments) },
    ]),
  ];
}

function contentOf(text: string, files: readonly Attachment[] = []): string | object[] {
  if (files.length === 0) return text;
  const parts = files.map((file) =>
    file.mediaType.startsWith('image/')
      ? { type: 'input_image', image_url: dataUrl(file), detail: 'auto' }
      : { type: 'input_file', filename: fileName(file), file_data: dataUrl(file) },
  );
  return text ? [...parts, { type: 'input_text', text }] : parts;
}
