import { ModelError, recordError, UsageError } from '../runtime/api/errors.ts';
import type { Model } from '../runtime/api/model.ts';
import { costOf, loadPrice, mayHavePrice, pricedBy } from '../runtime/base/price.ts';
import { filesOf, fitFiles, takesFile } from '../runtime/base/prompt-files.ts';

/** A wrong key or request is not passed on: the next model would hide a fault that somebody must mend. */
const isPassedOn = (error: unknown): error is ModelError =>
  error instanceof ModelError && (error.retryable || error.code === 'quota' || error.code === 'unsupported_file');

const OF_BACKUP = 'A backup model was asked. ';

/** Whether a prompt was too long only for a backup. The message tells, since a journal keeps no more of an error. */
export const isFromBackup = (refusal?: { readonly message: string }): boolean =>
  refusal?.message.startsWith(OF_BACKUP) ?? false;

const isUnmarkedOverflow = (error: unknown): error is ModelError =>
  error instanceof ModelError && error.code === 'context_length' && !isFromBackup(error);

/** Each call goes to the first model, and on to the next after an outage, a spent quota or a file that it cannot take. */
export function fallback(given: readonly Model[]): Model {
  if (!Array.isArray(given) || given.length === 0 || given.some((model) => typeof model?.call !== 'function')) {
    throw new UsageError('invalid_argument', 'fallback() needs a list of models.');
  }
  const models: readonly Model[] = [...given];
  const limits = models.flatMap(({ maxTokens }) => maxTokens ?? []);
  return {
    name: (models[0] as Model).name,
    maxTokens: limits.length === models.length ? Math.max(...limits) : undefined,
    mediaTypes: [...new Set(models.flatMap(({ mediaTypes = [] }) => mediaTypes))],
    // A budget must reserve for whichever model answers.
    findPrice: pricedBy(models, async () => {
      await Promise.all(models.map(loadPrice));
      if (!models.every(mayHavePrice)) return undefined;
      return (tokens) => Math.max(...models.map((model) => costOf(model, tokens)));
    }),
    async call(request, options) {
      let attempt = 0;
      const onRetry: typeof options.onRetry = (retry) => options.onRetry({ ...retry, attempt: ++attempt });
      // A question may be about any file of the conversation, so those that would be shown them all go first.
      const files = request.messages.flatMap(filesOf);
      const isAble = (model: Model): boolean => files.every((file) => takesFile(model, file));
      const order = [...models.filter(isAble), ...models.filter((model) => !isAble(model))];
      let outage: ModelError | undefined;
      for (let at = 0; ; at++) {
        const model = order[at] as Model;
        options.onModel?.(model);
        try {
          return await model.call(fitFiles(request, model, options.onWarning), { ...options, onRetry });
        } catch (error) {
          if (at > 0 && isUnmarkedOverflow(error)) throw new ModelError(error.code, OF_BACKUP + error.message);
          if (options.signal.aborted || !isPassedOn(error)) throw error;
          // The file is not at fault if a model that could have taken it was down.
          if (error.code !== 'unsupported_file') outage = error;
          if (at === order.length - 1) throw outage ?? error;
          onRetry({ attempt, delayMs: 0, error: recordError(error) });
        }
      }
    },
  };
}
