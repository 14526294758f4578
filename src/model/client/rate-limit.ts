import pLimit from 'p-limit';
import { sleep } from '../../runtime/api/clock.ts';
import type { ModelCallOptions } from '../../runtime/api/model.ts';
import type { CallSettings } from '../resilient.ts';

const MINUTE_MS = 60_000;

interface Use {
  readonly at: number;
  /** Corrected once the server has counted. */
  tokens: number;
}

/** Keeps every minute, wherever it begins, within the limits. A bucket that refills would let twice as much through. */
export class RateLimit {
  readonly #model: string;
  readonly #requests: number;
  readonly #tokens: number;
  readonly #inOrder = pLimit(1);
  #uses: Use[] = [];
  #warnedAt = -Infinity;

  constructor(model: string, { requestsPerMinute = Infinity, tokensPerMinute = Infinity }: CallSettings) {
    this.#model = model;
    this.#requests = requestsPerMinute;
    this.#tokens = tokensPerMinute;
  }

  /** Waits for room. A request that is over the limit by itself gets a minute of its own. */
  async take(tokens: number, { clock, signal, onWarning }: ModelCallOptions): Promise<Use> {
    if (this.#requests === Infinity && this.#tokens === Infinity) return { at: 0, tokens: 0 };
    return this.#inOrder(async () => {
      for (;;) {
        signal.throwIfAborted();
        const now = clock.now();
        this.#uses = this.#uses.filter(({ at }) => at > now - MINUTE_MS);
        const [oldest] = this.#uses;
        const total = this.#uses.reduce((sum, use) => sum + use.tokens, tokens);
        if (!oldest || (this.#uses.length < this.#requests && total <= this.#tokens)) {
          const use = { at: now, tokens };
          this.#uses.push(use);
          return use;
        }
        if (now >= this.#warnedAt + MINUTE_MS) {
          this.#warnedAt = now;
          const limit = total > this.#tokens ? `${this.#tokens} tokens` : `${this.#requests} requests`;
          onWarning?.(`Calls of "${this.#model}" wait for its limit of ${limit} a minute.`);
        }
        // A reply that was shorter than its limit makes room before the minute is over.
        await sleep(clock, Math.min(oldest.at + MINUTE_MS - now, total > this.#tokens ? 1000 : Infinity), signal);
      }
    });
  }
}
