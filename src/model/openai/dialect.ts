import type { Fault } from '../client/faults.ts';
import { ABOUT_JSON } from '../client/prompt.ts';

/** The ways to ask for JSON, from the one that binds a model most. With `prompt`, only the prompt asks. */
export type JsonMode = 'strict' | 'json_schema' | 'json_object' | 'prompt';

/** What a server has turned out to accept. */
export interface Dialect {
  readonly tokenLimit: 'max_tokens' | 'max_completion_tokens';
  readonly json: JsonMode;
  readonly stream: boolean;
  readonly streamOptions: boolean;
  readonly temperature: boolean;
  /** Whether earlier reasoning is sent back. `required` gives an empty one to the messages that have none. */
  readonly echo: 'kept' | 'dropped' | 'required';
}

/** A change of dialect to try after a refusal. */
export interface Lesson {
  readonly change: Partial<Dialect>;
  /** False when the server objects to this request's schema only. */
  readonly lasting: boolean;
}

/** Ollama silently ignores the newer name of the token limit, so only OpenAI starts with it. */
export function firstDialect(isOpenAI: boolean, stream: boolean): Dialect {
  const tokenLimit = isOpenAI ? 'max_completion_tokens' : 'max_tokens';
  return { tokenLimit, json: 'strict', stream, streamOptions: true, temperature: true, echo: 'kept' };
}

const WEAKER = { strict: 'json_schema', json_schema: 'json_object', json_object: 'prompt' } as const;
const UNSUPPORTED = /support|unknown|unrecogni[sz]ed|unexpected|not (?:permitted|allowed)|extra|deprecated/i;
const NO_STREAMING = /verified to stream|\bstream(?:ing)?\b.{0,40}(?:not |un)support|not support stream/i;
const ABOUT_THIS_SCHEMA = /invalid (?:json.)?schema|conversion|grammar|response_schema|features not supported/i;

/**
 * What to change, if the server objected to something that was sent. Apart from the token limit, which `tried`
 * bounds, each change goes one way, so adapting ends.
 */
export function lessonOf(fault: Fault, dialect: Dialect, sent: Sent, tried: Partial<Dialect>): Lesson | undefined {
  // llama.cpp has answered a schema that it cannot convert with a 500.
  if (fault.code !== 'bad_request' && fault.code !== 'server') return undefined;
  const { said } = fault;
  const objects = (field: string): boolean => field in sent.body && said.includes(field);
  const lasting = (change: Partial<Dialect>): Lesson => ({ change, lasting: true });

  const other = dialect.tokenLimit === 'max_tokens' ? 'max_completion_tokens' : 'max_tokens';
  if (objects(dialect.tokenLimit) && !tried.tokenLimit && !/too large|at most/.test(said)) {
    if (said.includes(other) || UNSUPPORTED.test(said)) return lasting({ tokenLimit: other });
  }
  if (objects('stream_options') && dialect.streamOptions) return lasting({ streamOptions: false });
  if (dialect.stream && NO_STREAMING.test(said)) return lasting({ stream: false });
  if (objects('temperature') && dialect.temperature && UNSUPPORTED.test(said)) return lasting({ temperature: false });
  if (sent.json !== 'prompt' && ABOUT_JSON.test(said)) {
    return { change: { json: WEAKER[sent.json] }, lasting: fault.code !== 'server' && !ABOUT_THIS_SCHEMA.test(said) };
  }
  if (dialect.echo === 'kept' && /encrypted.content|type 'reasoning'|item with id 'rs_/i.test(said)) {
    // Unless the model has no reasoning at all, it is that of one conversation which cannot be read.
    return { change: { echo: 'dropped' }, lasting: UNSUPPORTED.test(said) };
  }
  if (
    'messages' in sent.body &&
    dialect.echo === 'kept' &&
    /reasoning(?:_content|_details)?\b|extra_content/.test(said)
  ) {
    return lasting({ echo: /passed back|missing|required/i.test(said) ? 'required' : 'dropped' });
  }
  return undefined;
}

export interface Sent {
  readonly body: Readonly<Record<string, unknown>>;
  /** The mode that this request used, which its schema or its tools may make weaker than the dialect's. */
  readonly json: JsonMode;
}
