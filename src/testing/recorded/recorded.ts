import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ModelError, UsageError } from '../../runtime/api/errors.ts';
import type { Model } from '../../runtime/api/model.ts';
import { onAbort } from '../../runtime/base/async.ts';
import { checkKeys } from '../../runtime/base/validate.ts';
import { checkModel } from '../../runtime/env/env.ts';
import { Player } from './player.ts';
import { type Call, storedReply, storedRequest, writeRecording } from './recording.ts';

/** The failures that are a model's answer to a prompt, and that a role acts on. Any other says nothing of the prompt. */
const ANSWERS = ['context_length', 'content_filter', 'bad_tool_arguments'];

/** By path, what this process is recording, so that several models can share a file. */
const tapes = new Map<string, { readonly calls: Call[]; time: number }>();

const isSet = (name: string): boolean => !/^(|0|false)$/i.test(process.env[name] ?? '');

export const pathOf = (file: string | URL): string => (file instanceof URL ? fileURLToPath(file) : resolve(file));

/**
 * Records the model's replies in `file` if that does not exist, and otherwise gives them again, with no call of the
 * model. `record`, or `ROLECHART_RECORD=1`, records anew. With `CI` set it never records.
 */
export function recorded(model: Model, file: string | URL, options: { readonly record?: boolean } = {}): Model {
  checkModel(model ?? null, 'recorded()');
  if (!(file instanceof URL) && !(typeof file === 'string' && file))
    throw new UsageError('invalid_argument', 'recorded() needs the path of a file.');
  checkKeys(options, ['record'], 'recorded()');
  const path = pathOf(file);
  const exists = existsSync(path);
  const records = options.record ?? (isSet('ROLECHART_RECORD') || !exists);
  const { name, usdPerMillion, maxTokens, mediaTypes } = model;
  const facts = { name, usdPerMillion, maxTokens, mediaTypes, findPrice: model.findPrice?.bind(model) };
  if (!records) {
    const player = new Player(path);
    return { ...facts, call: (request, given) => player.play(name, request, given) };
  }
  if (isSet('CI')) {
    const why = exists ? `${path} is to be recorded again` : `There is no recording ${path}`;
    throw new UsageError(
      'invalid_argument',
      `${why}, and nothing is recorded in CI. Record it locally, and commit it.`,
    );
  }
  const open = tapes.get(path);
  const isShared = open && (open.calls.length === 0 || (exists && options.record === undefined));
  const tape = isShared ? open : { calls: [], time: 0 };
  tapes.set(path, tape);
  return {
    ...facts,
    async call(sent, given) {
      const [request, began] = [storedRequest(sent), tape.time++];
      const keep = (outcome: Pick<Call, 'reply' | 'error'>): void => {
        tape.calls.push({ model: name, request, ...outcome, began, ended: tape.time++ });
        writeRecording(path, tape.calls);
      };
      const { signal } = given;
      // A run that ends cancels the calls under way, and a replay of it will make them too.
      const forget = onAbort(signal, () => keep({ error: { code: 'cancelled', message: 'The call was cancelled.' } }));
      try {
        const reply = await model.call(sent, given);
        if (!signal.aborted) keep({ reply: storedReply(reply) });
        return reply;
      } catch (error) {
        if (!signal.aborted && error instanceof ModelError && ANSWERS.includes(error.code))
          keep({ error: { code: error.code, message: error.message } });
        throw error;
      } finally {
        forget();
      }
    },
  };
}
