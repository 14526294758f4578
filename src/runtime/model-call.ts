import { estimatePrompt, estimateTokens, priceOf } from './budget.ts';
import { perform } from './effects.ts';
import { UsageError } from './errors.ts';
import { type HookInfo, type Hooks, through } from './hooks.ts';
import type { Invocation } from './invocation.ts';
import { digest } from './json.ts';
import type { Model, ModelCallOptions, ModelReply, ModelRequest, TokenCounts } from './model.ts';
import { withSignal } from './short-lived.ts';

export function hookInfo(invocation: Invocation): HookInfo {
  return withSignal(invocation, {
    role: invocation.turn?.member.name ?? invocation.cast.name,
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
}

/** One call through the effect port, within the budget and the hooks. */
export async function callModel(
  caller: Invocation,
  request: ModelRequest,
  options: CallOptions = {},
): Promise<ModelReply> {
  const { cast, turn } = caller;
  const { label } = request;
  const model = options.model ?? turn?.member.role.model ?? cast.runtime.model;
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
    const setStreamed = (text: string): void => {
      streamed = text;
      if (turn && !options.quiet) turn.partial = text;
    };
    invocation.throwIfEnded();
    setStreamed('');
    try {
      const listening = withSignal<Omit<ModelCallOptions, 'signal'>>(invocation, {
        clock: cast.runtime.clock,
        onText(text) {
          if (invocation.ended) return;
          const offset = streamed?.length ?? 0;
          setStreamed(streamed + text);
          if (!options.quiet) invocation.emit({ type: 'model.text', key, text, offset });
        },
        onRetry(retry) {
          if (invocation.ended) return;
          setStreamed('');
          invocation.emit({ type: 'model.retry', key, ...retry });
        },
      });
      const reply = await (cast.runtime.standIn?.(invocation) ?? model).call(sent, listening);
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
    name: cast.durable ? digest(JSON.stringify(request)) : label.action,
    idempotent: true,
    started(key) {
      release = cast.withinBudget(() => cast.ledger.admitCall(cast.budget, model, request));
      return { type: 'model.started', key, model: model.name, label };
    },
    run(invocation) {
      const hooks = (options.hooks ?? turn?.member.hooks ?? cast.runtime.hooks).flatMap((set) => set.model ?? []);
      if (hooks.length === 0) return send(invocation, request);
      return through(hooks, request, hookInfo(invocation), (changed) => send(invocation, changed));
    },
    ended(key, { error }) {
      // A server charges for a call that was broken off, but does not say how much.
      if (streamed !== undefined) count(estimate(request, streamed));
      const usage = { ...used, usd: priceOf(model, used) };
      release?.();
      cast.ledger.charge(label, usage);
      return { type: 'model.ended', key, model: model.name, label, usage, error };
    },
  });
}

const estimate = (request: ModelRequest, output: string): TokenCounts => ({
  inputTokens: estimatePrompt(request),
  outputTokens: estimateTokens(output.length),
});
