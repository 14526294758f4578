import { z } from 'zod';
import type { Budget } from '../api/budget.ts';
import { BudgetError, UsageError } from '../api/errors.ts';
import type { Label, Model, ModelRequest, Spending, TokenCounts, Usage } from '../api/model.ts';
import { parse } from './validate.ts';

export const DEFAULT_RUN_TURNS = 200;

const limit = z.union([z.number().min(0), z.literal(Number.POSITIVE_INFINITY)], 'expected a number, 0 or more');
const budgetSchema = z.strictObject({ turns: limit, tokens: limit, usd: limit, ms: limit }).partial();

/** As JSON, which has no infinity, and with no `undefined` to hide a default when it is spread. */
export function checkBudget(budget: Budget | undefined): Budget {
  if (budget === undefined) return {};
  const given = Object.entries(parse(budgetSchema, budget, 'The budget')).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, Math.min(Number(value), Number.MAX_SAFE_INTEGER)]));
}

export function requirePrice(budget: Budget, model: Model): void {
  if (budget.usd === undefined || model.usdPerMillion) return;
  throw new UsageError('no_price', `A usd budget needs a price for "${model.name}". Give the model \`usdPerMillion\`.`);
}

export const CHARS_PER_TOKEN = 4;

export const estimateTokens = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);

export function estimatePrompt({ messages, tools }: ModelRequest): number {
  let chars = tools ? JSON.stringify(tools).length : 0;
  for (const message of messages) {
    chars += message.content.length;
    if (message.role === 'assistant' && message.toolCalls) chars += JSON.stringify(message.toolCalls).length;
  }
  return estimateTokens(chars);
}

export function priceOf({ usdPerMillion }: Model, { inputTokens, outputTokens }: TokenCounts): number {
  return usdPerMillion ? (inputTokens * usdPerMillion.input + outputTokens * usdPerMillion.output) / 1e6 : 0;
}

const NOTHING: Spending = { calls: 0, inputTokens: 0, outputTokens: 0, usd: 0 };

const add = (sum: Spending, call: Omit<Spending, 'calls'>): Spending => ({
  calls: sum.calls + 1,
  inputTokens: sum.inputTokens + call.inputTokens,
  outputTokens: sum.outputTokens + call.outputTokens,
  usd: sum.usd + call.usd,
});

/** What has been spent, and what is promised to calls in flight. */
export class Ledger {
  turns = 0;
  #total = NOTHING;
  #byLabel: Map<string, { label: Label; spending: Spending }> | undefined;
  #tokensInFlight = 0;
  #usdInFlight = 0;

  /** Goes on from what has been spent. */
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
    this.#admit(budget, 0, 0);
    this.turns++;
  }

  /** Returns what to call when the call has ended. */
  admitCall(budget: Budget, model: Model, request: ModelRequest): (() => void) | undefined {
    if (budget.tokens === undefined && budget.usd === undefined) return undefined;
    requirePrice(budget, model);
    const tokens = estimatePrompt(request);
    const usd = priceOf(model, { inputTokens: tokens, outputTokens: 0 });
    this.#admit(budget, tokens, usd);
    this.#tokensInFlight += tokens;
    this.#usdInFlight += usd;
    return () => {
      this.#tokensInFlight -= tokens;
      this.#usdInFlight -= usd;
    };
  }

  charge(label: Label, call: Omit<Spending, 'calls'>): void {
    const key = `${label.role}\n${label.action}\n${label.file}`;
    this.#byLabel ??= new Map();
    this.#byLabel.set(key, { label, spending: add(this.#byLabel.get(key)?.spending ?? NOTHING, call) });
    this.#total = add(this.#total, call);
  }

  usage(): Usage {
    const byLabel = Array.from(this.#byLabel?.values() ?? [], ({ label, spending }) => ({ ...label, ...spending }));
    return { turns: this.turns, ...this.#total, byLabel };
  }

  #admit(budget: Budget, tokens: number, usd: number): void {
    const { inputTokens, outputTokens, usd: usdSpent } = this.#total;
    if (budget.tokens !== undefined && inputTokens + outputTokens + this.#tokensInFlight + tokens >= budget.tokens) {
      throw spent('tokens', budget.tokens);
    }
    if (budget.usd !== undefined && usdSpent + this.#usdInFlight + usd >= budget.usd) throw spent('usd', budget.usd);
  }
}

export const spent = (name: keyof Budget, amount: number): BudgetError =>
  new BudgetError('budget', `The budget of ${amount} ${name} does not cover the work that is left.`);
