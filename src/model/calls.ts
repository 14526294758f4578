import { OutputError, UsageError } from '../runtime/api/errors.ts';
import type { ModelReply, ModelRequest, PromptMessage } from '../runtime/api/model.ts';
import type { Prompt, PromptOptions, ScopedModel } from '../runtime/api/scope.ts';
import { toFiles } from '../runtime/base/files.ts';
import { jsonSchemaOf } from '../runtime/base/validate.ts';
import { readJson } from './json-reply.ts';
import { wholeAnswer } from './reasoning.ts';
import { withoutMiddle } from './shorten.ts';

type Send = (request: Omit<ModelRequest, 'label'> & { label?: PromptOptions['label'] }) => Promise<ModelReply>;

const DEFAULT_ATTEMPTS = 3;
const QUOTED_CHARACTERS = 4000;

/** Builds the ways of asking a model on one function that makes a call. */
export function scopedModel(send: Send): ScopedModel {
  const call: ScopedModel['call'] = (prompt, { system, ...options } = {}) => {
    const preface: PromptMessage[] = system ? [{ role: 'system', content: system }] : [];
    return send({ ...options, messages: [...preface, ...messagesOf(prompt)] });
  };

  const read: ScopedModel['read'] = async (reader, prompt, { attempts = DEFAULT_ATTEMPTS, ...options } = {}) => {
    if (!Number.isInteger(attempts) || attempts < 1) {
      throw new UsageError('invalid_argument', `attempts must be a whole number of 1 or more, not ${attempts}.`);
    }
    // Only the latest mistake is shown, so the prompt does not grow with the attempts.
    let correction: PromptMessage[] = [];
    for (let attempt = 1; ; attempt++) {
      const reply = await call([...messagesOf(prompt), ...correction], options);
      try {
        return await reader(reply);
      } catch (error) {
        if (!(error instanceof OutputError)) throw error;
        if (attempt === attempts) throw attempts === 1 ? error : exhausted(attempts, error);
        correction = correctionOf(reply, error, attempt);
      }
    }
  };

  return {
    call,
    read,
    text: async (prompt, options) => {
      const reply = await call(prompt, options);
      return wholeAnswer(reply);
    },
    object: async (schema, prompt, options) =>
      read((reply) => readJson(schema, reply).value, prompt, { ...options, schema: jsonSchemaOf(schema) }),
  };
}

function messagesOf(prompt: Prompt): readonly PromptMessage[] {
  if (typeof prompt === 'string') return [{ role: 'user', content: prompt }];
  return prompt.map((one) => ('files' in one ? { ...one, files: toFiles(one.files, 'A message of the prompt') } : one));
}

// The number keeps two corrections from being the same prompt, to which a model may well give the same answer.
function correctionOf(reply: ModelReply, error: OutputError, attempt: number): PromptMessage[] {
  return [
    { role: 'assistant', content: shortened(reply.text.trim()) || '(no text)' },
    {
      role: 'user',
      content: `Attempt ${attempt} could not be used. ${shortened(error.message)}\nAnswer again from the start, with no apology.`,
    },
  ];
}

function shortened(text: string): string {
  if (text.length <= QUOTED_CHARACTERS) return text;
  return withoutMiddle(text, QUOTED_CHARACTERS / 2, '\n[the middle of this message is not shown]\n');
}

function exhausted(attempts: number, last: OutputError): OutputError {
  const message = `The model gave no usable reply in ${attempts} attempts. ${last.message}`;
  return new OutputError('invalid_output', message, { cause: last });
}
