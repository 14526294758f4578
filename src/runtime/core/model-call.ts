import { BudgetError, UsageError } from '../api/errors.ts';
import type { HookInfo, Hooks } from '../api/hooks.ts';
import type { Model, ModelCallOptions, ModelReply, ModelRequest, TokenCounts } from '../api/model.ts';
import { withSignal } from '../base/attach.ts';
import { estimatePrompt, estimateTokens, priceOf } from '../base/budget.ts';
import { digest } from '../base/json.ts';
import { through } from '../env/hooks.ts';
import { perform } from './effects.ts';
import type { Invocation } from './invocation.ts';

export function hookInfo(invocation: Invocation): HookInfo {
  return withSignal(invocation, {
    role: invocation.turn?.instance.name ?? invocation.session.name,
    replyId: invocation.turn?.replyId,
    context: invocation.context,
  });
}

export interface CallOptions {
  /** In place of the role's. */
  readonly model?: Model;
  readonly hooks?: readonly Hooks[];
  /** Its text is no part of a reply, so it is not streamed. */
  readonly quiet?: boolean;
  /** Made anew for each attempt. */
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
  const used = { inputTokens: 0, outputTokens: 0 };
  let release: (() => void) | undefined;
  /** What has streamed, while a request is with the server. */
  let streamed: string | undefined;

  const count = (tokens: TokenCounts): void => {
    used.inputTokens += tokens.inputTokens;
    used.outputTokens += tokens.outputTokens;
  };
  const send = async (invocation: Invocation, sent: ModelRequest): Promise<ModelReply> => {
    const { key } = invocation;
    let shown = '';
    let filter: TextFilter | undefined;
    const begin = (): void => {
      streamed = shown = '';
      filter = options.filter?.();
      if (turn && !options.quiet) turn.partial = '';
    };
    const show = (text: string | undefined): void => {
      if (!text || options.quiet || invocation.ended) return;
      const offset = shown.length;
      shown += text;
      if (turn) turn.partial = shown;
      invocation.emit({ type: 'model.text', key, text, offset });
    };
    invocation.throwIfEnded();
    begin();
    try {
      const listening = withSignal<Omit<ModelCallOptions, 'signal'>>(invocation, {
        clock: session.env.clock,
        onText(text) {
          if (invocation.ended) return;
          streamed += text;
          show(filter ? filter(text) : text);
        },
        onRetry(retry) {
          if (invocation.ended) return;
          begin();
          invocation.emit({ type: 'model.retry', key, ...retry });
        },
      });
      const reply = await (session.controls.standIn?.(invocation) ?? model).call(sent, listening);
      show(filter?.());
      count(
        reply.usage ?? estimate(sent, reply.text + (reply.toolCalls.length ? JSON.stringify(reply.toolCalls) : '')),
      );
      return reply;
    } finally {
      streamed = undefined;
    }
  };

  return perform(caller, {
    kind: 'model',
    name: session.recorder.kind === 'durable' ? digest(JSON.stringify(request)) : label.action,
    idempotent: true,
    started(key) {
      try {
        release = session.ledger.admitCall(session.budget, model, request);
      } catch (error) {
        // It ends the whole run: a chart that retried would only spin.
        if (error instanceof BudgetError) session.run?.overspend(error);
        throw error;
      }
      return { type: 'model.started', key, model: model.name, label };
    },
    run(invocation) {
      const hooks = (options.hooks ?? turn?.instance.hooks ?? session.env.hooks).flatMap((set) => set.model ?? []);
      if (hooks.length === 0) return send(invocation, request);
      return through(hooks, request, hookInfo(invocation), (changed) => send(invocation, changed)).then(hookedReply);
    },
    ended(key, { error }) {
      // A server charges for a call that was broken off, but does not say how much.
      if (streamed !== undefined) count(estimate(request, streamed));
      const usage = { ...used, usd: priceOf(model, used) };
      release?.();
      session.ledger.charge(label, usage);
      return { type: 'model.ended', key, model: model.name, label, usage, error };
    },
  });
}

function hookedReply(reply: ModelReply): ModelReply {
  if (typeof reply?.text === 'string' && Array.isArray(reply.toolCalls)) return reply;
  throw new TypeError('a model hook must return a reply as `next` gives it: { text, toolCalls, finish }.');
}

const estimate = (request: ModelRequest, output: string): TokenCounts => ({
  inputTokens: estimatePrompt(request),
  outputTokens: estimateTokens(output.length),
});
