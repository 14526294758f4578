import { z } from 'zod';
import type { Budget } from '../api/budget.ts';
import { BudgetError, UsageError } from '../api/errors.ts';
import type { Charge, Label, Model, ModelRequest, Spending, TokenCounts, Usage } from '../api/model.ts';
import { estimateFile } from './files.ts';
import { costOf, mayHavePrice, unpriced } from './price.ts';
import { filesOf } from './prompt-files.ts';
import { parse } from './validate.ts';

export const DEFAULT_RUN_TURNS = 200;

/** What a call with no `maxTokens` reserves, until some reply has been longer. */
const USUAL_REPLY_TOKENS = 4096;

const limit = z.union([z.number().min(0), z.literal(Number.POSITIVE_INFINITY)], 'expected a number, 0 or more');
const budgetSchema = z.strictObject({ turns: limit, calls: limit, tokens: limit, usd: limit, ms: limit }).partial();

/** As JSON, which has no infinity, and with no `undefined` to hide a default when it is spread. */
export function checkBudget(budget: Budget | undefined): Budget {
  if (budget === undefined) return {};
  const given = Object.entries(parse(budgetSchema, budget, 'The budget')).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, Math.min(Number(value), Number.MAX_SAFE_INTEGER)]));
}

export function requirePrice(budget: Budget, model: Model): void {
  if (budget.usd === undefined || mayHavePrice(model)) return;
  const names = unpriced(model)
    .map(({ name }) => `"${name}"`)
    .join(' and for ');
  throw new UsageError('no_price', `A usd budget needs a price for ${names}. Give the model \`usdPerMillion\`.`);
}

export const limitsCalls = ({ calls, tokens, usd }: Budget): boolean => (calls ?? tokens ?? usd) !== undefined;

export const CHARS_PER_TOKEN = 4;

export const estimateTokens = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);

export function estimatePrompt({ messages, tools }: ModelRequest): number {
  let chars = tools ? JSON.stringify(tools).length : 0;
  let files = 0;
  for (const message of messages) {
    chars += message.content.length;
    if (message.role === 'assistant' && message.toolCalls) chars += JSON.stringify(message.toolCalls).length;
    for (const file of filesOf(message)) files += estimateFile(file);
  }
  return estimateTokens(chars) + files;
}

const PARTS = ['cachedInputTokens', 'cacheWriteTokens', 'reasoningTokens'] as const;

export function addTokens(sum: TokenCounts, more: TokenCounts): TokenCounts {
  const total: { -readonly [Kind in keyof TokenCounts]: number } = {
    inputTokens: sum.inputTokens + more.inputTokens,
    outputTokens: sum.outputTokens + more.outputTokens,
  };
  for (const part of PARTS) if (sum[part] || more[part]) total[part] = (sum[part] ?? 0) + (more[part] ?? 0);
  return total;
}

const NOTHING: Spending = { calls: 0, inputTokens: 0, outputTokens: 0, usd: 0 };

const add = (sum: Spending, call: Charge): Spending => ({
  calls: sum.calls + 1,
  ...addTokens(sum, call),
  usd: sum.usd + call.usd,
});

interface Amount {
  readonly calls: number;
  readonly tokens: number;
  readonly usd: number;
}

const amountOf = (model: Model, inputTokens: number, outputTokens: number): Amount => ({
  calls: 1,
  tokens: inputTokens + outputTokens,
  usd: costOf(model, { inputTokens, outputTokens }),
});

/** A call's place in the budget. */
export interface Reservation {
  /** Set if it must wait. Once that resolves, it has its share, or nothing else is in flight. */
  readonly room: Promise<void> | undefined;
  /** To be called when the call has been charged, or has given up waiting. */
  release(): void;
}

/** What has been spent, and what is promised to calls in flight. */
export class Ledger {
  turns = 0;
  #total = NOTHING;
  #byLabel: Map<string, { label: Label; spending: Spending }> | undefined;
  #longestReply = USUAL_REPLY_TOKENS;
  #inFlight: Set<Amount> | undefined;
  /** Oldest first. Each starts its call if it can, and says whether it did. */
  #waiting: Set<() => boolean> | undefined;
  #unpaid: Set<() => Charge> | undefined;

  /** Continues from what has been spent. */
  constructor(spent?: Usage) {
    if (!spent) return;
    const { turns, byLabel, ...total } = spent;
    this.turns = turns;
    this.#total = total;
    this.#byLabel = new Map(
      byLabel.map(({ role, action, file, ...spending }) => {
        const label = { role, action, ...(file !== undefined && { file }) };
        return [`${role}\n${action}\n${file}`, { label, spending }];
      }),
    );
  }

  admitTurn(budget: Budget): void {
    if (budget.turns !== undefined && this.turns >= budget.turns) throw spent('turns', budget.turns);
    this.#admit(budget, { calls: 0, tokens: 0, usd: 0 });
    this.turns++;
  }

  /** Throws if what is left would not even cover the prompt. `unpaid` is what the call's failed attempts have used. */
  admitCall(budget: Budget, model: Model, request: ModelRequest, unpaid: Charge = NOTHING): void {
    if (!limitsCalls(budget)) return;
    requirePrice(budget, model);
    const { tokens, usd } = amountOf(model, estimatePrompt(request), 0);
    this.#admit(budget, { calls: 1, tokens: tokens + unpaid.inputTokens + unpaid.outputTokens, usd: usd + unpaid.usd });
  }

  /** Sets the prompt and the longest reply aside. A call that does not fit beside those in flight waits for them. */
  reserve(budget: Budget, model: Model, request: ModelRequest): Reservation {
    this.#inFlight ??= new Set();
    this.#waiting ??= new Set();
    const [inFlight, waiting, prompt] = [this.#inFlight, this.#waiting, estimatePrompt(request)];
    let held: Amount | undefined;
    let go: (() => void) | undefined;
    const start = (): boolean => {
      const amount = amountOf(model, prompt, request.maxTokens ?? model.maxTokens ?? this.#longestReply);
      if (inFlight.size > 0 && this.#exceeded(budget, [...inFlight, amount])) return false;
      held = amount;
      inFlight.add(held);
      waiting.delete(start);
      go?.();
      return true;
    };
    const mustWait = waiting.size > 0 || !start();
    if (mustWait) waiting.add(start);
    return {
      room: mustWait ? new Promise((resolve) => (go = resolve)) : undefined,
      release() {
        waiting.delete(start);
        if (held) inFlight.delete(held);
        for (const next of waiting) if (!next()) break;
      },
    };
  }

  /** For a call that has begun. The function that it returns charges what the call has used, once. */
  open(label: Label, used: () => Charge): () => Charge {
    let paid: Charge | undefined;
    const pay = (): Charge => {
      if (paid) return paid;
      paid = used();
      this.#unpaid?.delete(pay);
      this.charge(label, paid);
      return paid;
    };
    this.#unpaid = (this.#unpaid ?? new Set()).add(pay);
    return pay;
  }

  /** For a run that ends: the calls that it breaks off are billed too. */
  close(): Usage {
    for (const pay of this.#unpaid ?? []) pay();
    return this.usage();
  }

  charge(label: Label, call: Charge): void {
    if (call.unsent) return;
    const key = `${label.role}\n${label.action}\n${label.file}`;
    this.#byLabel ??= new Map();
    this.#byLabel.set(key, { label, spending: add(this.#byLabel.get(key)?.spending ?? NOTHING, call) });
    this.#total = add(this.#total, call);
    this.#longestReply = Math.max(this.#longestReply, call.outputTokens);
  }

  usage(): Usage {
    const byLabel = Array.from(this.#byLabel?.values() ?? [], ({ label, spending }) => ({ ...label, ...spending }));
    return { turns: this.turns, ...this.#total, byLabel };
  }

  #admit(budget: Budget, amount: Amount): void {
    const name = limitsCalls(budget) && this.#exceeded(budget, [amount]);
    if (name) throw spent(name, budget[name] as number);
  }

  #exceeded(budget: Budget, amounts: readonly Amount[]): keyof Amount | undefined {
    const { calls, inputTokens, outputTokens, usd } = this.#total;
    const more = (name: keyof Amount): number => amounts.reduce((sum, amount) => sum + amount[name], 0);
    if (more('calls') > 0 && calls + more('calls') > (budget.calls ?? Infinity)) return 'calls';
    if (inputTokens + outputTokens + more('tokens') >= (budget.tokens ?? Infinity)) return 'tokens';
    return usd + more('usd') >= (budget.usd ?? Infinity) ? 'usd' : undefined;
  }
}

export const spent = (name: keyof Budget, amount: number): BudgetError =>
  new BudgetError('budget', `The budget of ${amount} ${name} does not cover the work that is left.`);
