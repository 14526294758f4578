import { BudgetError, reviveError, UsageError } from '../api/errors.ts';
import type { Hooks } from '../api/hooks.ts';
import type { Charge, Model, ModelCallOptions, ModelReply, ModelRequest } from '../api/model.ts';
import { withSignal } from '../base/attach.ts';
import { Bill } from '../base/bill.ts';
import { limitsCalls, type Reservation } from '../base/budget.ts';
import { takeSchemaWarnings } from '../base/json-schema.ts';
import { partialJson } from '../base/partial-json.ts';
import { loadPrice } from '../base/price.ts';
import { fitFiles, requestDigest } from '../base/prompt-files.ts';
import { perform } from '../core/effects.ts';
import type { Invocation } from '../core/invocation.ts';
import { hookInfo } from '../core/invocation.ts';
import { through } from '../env/hooks.ts';
import { labelOf, schemaDigest } from '../replay/recorded.ts';

export interface CallOptions {
  /** In place of the role's. */
  readonly model?: Model;
  readonly hooks?: readonly Hooks[];
  /** Its text is no part of a reply, so it is not streamed. */
  readonly quiet?: boolean;
  /** Created again for each attempt. */
  readonly filter?: () => TextFilter;
}

/** Gives what may be shown of each streamed piece. With no piece, it gives what it has held back. */
export type TextFilter = (piece?: string) => string;

/** One call through the effect port, within the budget and the hooks. */
export async function callModel(
  caller: Invocation,
  request: ModelRequest,
  options: CallOptions = {},
): Promise<ModelReply> {
  const { session, turn } = caller;
  const { label } = request;
  const model = options.model ?? turn?.instance.role.model ?? session.env.model;
  if (!model)
    throw new UsageError('no_model', `${label.role} has no model. Give \`model\` to it or to createSystem().`);
  const { ledger, budget } = session;
  const bill = new Bill(model);
  let reservation: Reservation | undefined;
  let isWaiting = false;
  let pay: (() => Charge) | undefined;
  const used = (): Charge => (isWaiting ? { ...bill.close(), unsent: true } : bill.close());

  const admit = (): void => {
    try {
      ledger.admitCall(budget, model, request);
    } catch (error) {
      // It ends the whole run: a chart that retried would only spin.
      if (error instanceof BudgetError) session.run?.overspend(error);
      throw error;
    }
  };
  const makeRoom = async (invocation: Invocation): Promise<void> => {
    await loadPrice(model);
    invocation.throwIfEnded();
    if (!limitsCalls(budget)) return;
    reservation = ledger.reserve(budget, model, request);
    await reservation.room;
    invocation.throwIfEnded();
    admit();
    isWaiting = false;
  };
  const call = (invocation: Invocation): Promise<ModelReply> => {
    const hooks = (options.hooks ?? turn?.instance.hooks ?? session.env.hooks).flatMap((set) => set.model ?? []);
    const next = (sent: ModelRequest): Promise<ModelReply> => send(invocation, model, sent, bill, options);
    return hooks.length === 0 ? next(request) : through(hooks, request, hookInfo(invocation), next).then(hookedReply);
  };

  const isStored = session.recorder.kind === 'durable';
  return perform(caller, {
    kind: 'model',
    name: isStored ? requestDigest(request) : label.action,
    title: `the model call of ${label.action}`,
    likeness: isStored ? { label: labelOf(label), schema: schemaDigest(request.schema) } : undefined,
    idempotent: true,
    started(key) {
      admit();
      isWaiting = limitsCalls(budget);
      pay = ledger.open(label, used);
      return { type: 'model.started', key, model: model.name, label };
    },
    run: (invocation) =>
      isWaiting || loadPrice(model) ? makeRoom(invocation).then(() => call(invocation)) : call(invocation),
    ended(key, { error }) {
      const usage = (pay ?? ledger.open(label, used))();
      reservation?.release();
      return { type: 'model.ended', key, model: bill.model.name, label, usage, error };
    },
  });
}

/** Calls the model, and passes on what it tells meanwhile. */
async function send(
  invocation: Invocation,
  model: Model,
  request: ModelRequest,
  bill: Bill,
  options: CallOptions,
): Promise<ModelReply> {
  invocation.throwIfEnded();
  const { env, ledger, budget } = invocation.session;
  const onWarning = (text: string): void =>
    env.warn(text, { name: 'Warning', message: text, code: 'model' }, invocation.origin);
  takeSchemaWarnings(request).forEach(onWarning);
  const sent = fitFiles(request, model, onWarning);
  for (const watcher of invocation.session.controls.promptWatchers) await watcher(invocation, sent);
  invocation.throwIfEnded();
  let attempt = bill.open(model, sent);
  let show = textStream(invocation, request, options);
  const listening = withSignal<Omit<ModelCallOptions, 'signal'>>(invocation, {
    clock: env.clock,
    onWarning,
    onText(text) {
      attempt.characters += text.length;
      show(text);
    },
    onUsage(usage) {
      attempt.usage = usage;
    },
    onEstimate(usage) {
      attempt.estimate = usage;
    },
    onModel(next) {
      attempt.model = bill.model = next;
    },
    onRetry(retry) {
      if (invocation.ended) return;
      bill.settle(attempt);
      attempt = bill.open(attempt.model, sent, false);
      show = textStream(invocation, request, options);
      try {
        ledger.admitCall(budget, model, sent, bill.total);
      } catch (error) {
        // The call fails for its own reason, which a resume can go back to.
        throw error instanceof BudgetError ? reviveError(retry.error) : error;
      }
      invocation.emit({ type: 'model.retry', key: invocation.key, ...retry });
    },
  });
  try {
    const reply = await (invocation.session.controls.standIn?.(invocation) ?? model).call(sent, listening);
    show();
    bill.settle(attempt, reply);
    return reply;
  } finally {
    bill.settle(attempt);
  }
}

/** A text is parsed again when it has grown by this much, which keeps the work in step with its length. */
const REPARSE_GROWTH = 1.02;

/** Emits the pieces of one attempt. With no piece, it emits what the filter has held back. */
function textStream(invocation: Invocation, { schema }: ModelRequest, options: CallOptions): (piece?: string) => void {
  const { key, turn } = invocation;
  const filter = options.filter?.();
  let shown = '';
  let parsed = 0;
  if (turn && !options.quiet) turn.partial = '';
  return (piece) => {
    if (options.quiet || invocation.ended) return;
    const text = filter ? filter(piece) : piece;
    if (!text) return;
    const offset = shown.length;
    shown += text;
    if (turn) turn.partial = shown;
    const isDue = schema && shown.length > parsed * REPARSE_GROWTH;
    if (isDue) parsed = shown.length;
    const object = isDue ? partialJson(shown) : undefined;
    invocation.emit({ type: 'model.text', key, text, offset, ...(object !== undefined && { object }) });
  };
}

function hookedReply(reply: ModelReply): ModelReply {
  if (typeof reply?.text === 'string' && Array.isArray(reply.toolCalls)) return reply;
  throw new TypeError('a model hook must return a reply as `next` gives it: { text, toolCalls, finish }.');
}
