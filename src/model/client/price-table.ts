import { calcPrice, findProvider, type ProviderFindOptions } from '@pydantic/genai-prices';
import type { Cost, TokenCounts } from '../../runtime/api/model.ts';

/** The list price of a model at this provider. The table is the package's own copy: nothing is fetched. */
export function listedPrice(model: string, where: ProviderFindOptions): Cost | undefined {
  // By its name alone, a model on a server of one's own would get the price of its maker.
  const providerId = findProvider(where)?.id;
  const priced = (tokens: TokenCounts): number | undefined =>
    calcPrice(
      {
        input_tokens: tokens.inputTokens,
        output_tokens: tokens.outputTokens,
        cache_read_tokens: tokens.cachedInputTokens,
        cache_write_tokens: tokens.cacheWriteTokens,
        output_reasoning_tokens: tokens.reasoningTokens,
      },
      model,
      { providerId },
    )?.total_price;
  if (!providerId || priced({ inputTokens: 1, outputTokens: 1 }) === undefined) return undefined;
  return (tokens) => priced(tokens) ?? 0;
}
