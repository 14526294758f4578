import type { Json } from '../../machines/message.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Model, ModelReply, ModelRequest, TokenCounts } from '../runtime/api/model.ts';

/** Text; a reply in parts; an error to throw; or any other value, which is said as JSON. */
export type ScriptedReply = string | ScriptedParts | Error | Json;

export interface ScriptedParts {
  readonly text?: string;
  readonly toolCalls?: readonly { readonly id?: string; readonly name: string; readonly arguments?: Json }[];
  readonly finish?: ModelReply['finish'];
  readonly usage?: TokenCounts;
}

export type Script = (
  request: ModelRequest,
  options: {
    readonly signal: AbortSignal;
    /** Streams a piece of the reply's text before it is returned. */
    stream(text: string): void;
  },
) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModel extends Model {
  /** For a list of replies, every request so far. A function sees each request itself, so none is kept. */
  readonly requests: readonly ModelRequest[];
  /** Throws if replies of the list are left over, or if it was asked for more than it had. */
  assertDone(): void;
}

const PART_NAMES = ['text', 'toolCalls', 'finish', 'usage'];

const isParts = (reply: ScriptedReply): reply is ScriptedParts =>
  typeof reply === 'object' &&
  reply !== null &&
  ('text' in reply || 'toolCalls' in reply) &&
  Object.keys(reply).every((key) => PART_NAMES.includes(key));

export function toModelReply(reply: ScriptedReply, newCallId: () => string): ModelReply {
  if (reply instanceof Error) throw reply;
  if (!isParts(reply)) {
    if (reply === undefined) throw new UsageError('invalid_argument', 'The script returned no reply.');
    return { text: typeof reply === 'string' ? reply : JSON.stringify(reply), toolCalls: [], finish: 'stop' };
  }
  const { text = '', toolCalls = [], finish = 'stop', usage } = reply;
  const calls = toolCalls.map(({ id = newCallId(), name, arguments: given = {} }) => ({ id, name, arguments: given }));
  return { text, toolCalls: calls, finish, ...(usage && { usage }) };
}

/** A model that gives these replies in order, or whatever the function returns. */
export function scripted(
  script: readonly ScriptedReply[] | Script,
  { name = 'scripted', usdPerMillion }: Partial<Pick<Model, 'name' | 'usdPerMillion'>> = {},
): ScriptedModel {
  const requests: ModelRequest[] = [];
  let callCount = 0;
  const fromList = (replies: readonly ScriptedReply[], request: ModelRequest): ScriptedReply => {
    if (requests.push(request) <= replies.length) return replies[requests.length - 1] as ScriptedReply;
    const { role, action } = request.label;
    throw new UsageError(
      'invalid_argument',
      `The script has ${replies.length} replies, and ${role} (${action}) wants one more.`,
    );
  };

  return {
    name,
    usdPerMillion,
    mediaTypes: ['*'],
    requests,
    async call(request, options) {
      let streamed = '';
      const stream = (text: string): void => {
        streamed += text;
        options.onText(text);
      };
      const given =
        typeof script === 'function'
          ? await script(request, {
              get signal() {
                return options.signal;
              },
              stream,
            })
          : fromList(script, request);
      const reply = toModelReply(given, () => `call_${++callCount}`);
      if (reply.text !== streamed && reply.text.startsWith(streamed)) options.onText(reply.text.slice(streamed.length));
      return reply;
    },
    assertDone() {
      if (typeof script === 'function' || requests.length === script.length) return;
      throw new UsageError(
        'invalid_argument',
        `The script has ${script.length} replies, but was asked ${requests.length} times.`,
      );
    },
  };
}
