import type { Charge, Model, ModelReply, ModelRequest, TokenCounts } from '../api/model.ts';
import { addTokens, estimatePrompt, estimateTokens } from './budget.ts';
import { costOf } from './price.ts';

/** One request to a server. */
export interface Attempt {
  readonly request: ModelRequest;
  /** False for a retry, which may still be backing off. */
  readonly isSent: boolean;
  model: Model;
  /** Of the text that has streamed. */
  characters: number;
  /** As the server counted. */
  usage?: TokenCounts;
  /** As the model guesses, which may know more than the text shows. */
  estimate?: TokenCounts;
}

const wasAnswered = ({ usage, characters, estimate }: Attempt): boolean =>
  Boolean(usage || characters || estimate?.outputTokens);

/** What one call costs: every attempt, whether or not a reply came of it, at the price of the model that made it. */
export class Bill {
  /** The one that was asked last. */
  model: Model;
  total: Charge = { inputTokens: 0, outputTokens: 0, usd: 0 };
  /** More than one only if a hook has called `next` again. */
  #open: Attempt[] = [];

  constructor(model: Model) {
    this.model = model;
  }

  open(model: Model, request: ModelRequest, isSent = true): Attempt {
    const attempt = { request, isSent, model, characters: 0 };
    this.#open.push(attempt);
    return attempt;
  }

  /** A request that failed with no word and no count costs nothing. */
  settle(attempt: Attempt, reply?: ModelReply): void {
    if (!this.#open.includes(attempt)) return;
    const calls = reply?.toolCalls.length ? JSON.stringify(reply.toolCalls).length : 0;
    if (reply) attempt.characters = reply.text.length + calls;
    attempt.usage = reply?.usage ?? attempt.usage;
    this.#open = this.#open.filter((other) => other !== attempt);
    if (reply || wasAnswered(attempt)) this.#add(attempt);
  }

  /** A server charges for a request that was broken off, but does not say how much. */
  close(): Charge {
    for (const attempt of this.#open.splice(0)) {
      if ((attempt.estimate?.inputTokens ?? attempt.isSent) || wasAnswered(attempt)) this.#add(attempt);
    }
    return this.total;
  }

  #add({ request, model, characters, usage, estimate }: Attempt): void {
    const outputTokens = Math.max(estimateTokens(characters), estimate?.outputTokens ?? 0);
    const tokens = usage ?? { ...(estimate ?? { inputTokens: estimatePrompt(request) }), outputTokens };
    this.total = { ...addTokens(this.total, tokens), usd: this.total.usd + costOf(model, tokens) };
  }
}
