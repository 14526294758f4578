import type { Cost, Model, Price, TokenCounts } from '../api/model.ts';

const found = new WeakMap<Model, Cost | undefined>();
const finding = new WeakMap<Model, Promise<void>>();

/** What to await before `costOf` can answer for this model, if anything. */
export function loadPrice(model: Model): Promise<void> | undefined {
  if (!model.findPrice || model.usdPerMillion || found.has(model)) return undefined;
  const search =
    finding.get(model) ??
    model
      .findPrice()
      .then((cost) => void found.set(model, cost))
      .finally(() => finding.delete(model));
  finding.set(model, search);
  return search;
}

/** True also while its price has yet to be looked up. */
export const mayHavePrice = (model: Model): boolean =>
  Boolean(model.usdPerMillion ?? (found.has(model) ? found.get(model) : model.findPrice));

type FindPrice = NonNullable<Model['findPrice']>;

/** By the function, which a model that wraps another copies. */
const members = new WeakMap<FindPrice, readonly Model[]>();

/** Marks the `findPrice` of a model that has a price only if all of these have. */
export function pricedBy(models: readonly Model[], find: FindPrice): FindPrice {
  members.set(find, models);
  return find;
}

/** Those that must be given a price before this model has one. */
export function unpriced(model: Model): Model[] {
  if (mayHavePrice(model)) return [];
  return (model.findPrice && members.get(model.findPrice))?.flatMap(unpriced) ?? [model];
}

/** In dollars. A model with no price costs nothing. */
export function costOf(model: Model, tokens: TokenCounts): number {
  return model.usdPerMillion ? atPrice(model.usdPerMillion, tokens) : (found.get(model)?.(tokens) ?? 0);
}

function atPrice(price: Price, tokens: TokenCounts): number {
  const { input, output, cachedInput = input, cacheWrite = input, reasoning = output } = price;
  const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = tokens;
  const prompt =
    (inputTokens - cachedInputTokens - cacheWriteTokens) * input +
    cachedInputTokens * cachedInput +
    cacheWriteTokens * cacheWrite;
  return (prompt + (outputTokens - reasoningTokens) * output + reasoningTokens * reasoning) / 1e6;
}
