import type { Attributes, Span, TracerProvider } from '@opentelemetry/api';
import type { Unsubscribable } from 'rxjs';
import type { Message } from '../../machines/message.ts';
import type { ErrorRecord } from '../runtime/api/errors.ts';
import type { Origin, SystemEvent } from '../runtime/api/events.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';
import type { System } from '../runtime/system.ts';

export interface TraceOptions {
  /** An OpenTelemetry `TracerProvider`. By default, the global one. */
  readonly tracerProvider?: { getTracer(name: string): unknown };
  /** For `gen_ai.provider.name`. Default `openai`. */
  readonly provider?: string;
  /** Also records each turn's message and reply, and each tool's arguments and result. Default false. */
  readonly text?: boolean;
}

type Api = typeof import('@opentelemetry/api');

/** The key of a run's own span. Every other key is a path, and a span's parent has a prefix of it. */
const RUN = '';

const turnKey = ({ roleId, replyId }: Origin): string => `${roleId}/${replyId}`;

const messagesOf = (role: 'user' | 'assistant', { content }: Message, more?: object): string =>
  JSON.stringify([{ role, parts: [{ type: 'text', content }], ...more }]);

/** What is open in one run, one conversation, or among the spawned roles. */
interface Open {
  readonly spans: Map<string, Span>;
  /** By reply id, what is known of a turn before it starts. */
  readonly queued: Map<string | undefined, { readonly parent: Span | undefined; readonly message: Message }>;
}

class Tracing {
  readonly #api: Api;
  readonly #options: TraceOptions;
  readonly #tracer: ReturnType<TracerProvider['getTracer']>;
  readonly #runs = new Map<string | undefined, Open>();

  constructor(api: Api, options: TraceOptions) {
    this.#api = api;
    this.#options = options;
    this.#tracer = ((options.tracerProvider as TracerProvider | undefined) ?? api.trace).getTracer('rolechart');
  }

  take(event: SystemEvent): void {
    const { text, provider = 'openai' } = this.#options;
    switch (event.type) {
      case 'run.started':
      case 'run.resumed':
        // A conversation has no end, so each of its turns is a trace.
        if (event.kind === 'role') return;
        this.#start(event, RUN, undefined, 'invoke_workflow', event.name, { 'gen_ai.workflow.name': event.name });
        return;
      case 'run.suspended':
        this.endRun(event.runId, event.at, 'suspended');
        return;
      case 'run.ended':
        this.#end(event, RUN, { 'rolechart.status': event.status });
        this.endRun(event.runId, event.at, 'cancelled');
        return;
      case 'turn.queued': {
        const parent = this.#above(event, event.askedBy?.key ?? turnKey(event));
        this.#open(event).queued.set(event.replyId, { parent, message: event.message });
        return;
      }
      case 'turn.started':
        this.#startTurn(event).setAttribute('rolechart.cause', event.cause);
        return;
      case 'turn.ended': {
        const said = text && 'reply' in event && messagesOf('assistant', event.reply, { finish_reason: 'stop' });
        this.#runs.get(event.runId)?.queued.delete(event.replyId);
        this.#end(event, turnKey(event), {
          'rolechart.status': event.status,
          'gen_ai.output.messages': said || undefined,
        });
        return;
      }
      case 'model.started':
        this.#startEffect(event, 'chat', event.model, {
          'gen_ai.provider.name': provider,
          'gen_ai.request.model': event.model,
          'rolechart.action': event.label.action,
          'rolechart.file': event.label.file,
        });
        return;
      case 'model.retry': {
        const attributes = { 'rolechart.attempt': event.attempt, 'error.type': typeOf(event.error) };
        this.#above(event, event.key)?.addEvent('rolechart.retry', attributes, new Date(event.at));
        return;
      }
      case 'model.ended':
        this.#end(event, event.key, {
          'gen_ai.usage.input_tokens': event.usage.inputTokens,
          'gen_ai.usage.output_tokens': event.usage.outputTokens,
          'gen_ai.usage.cache_read.input_tokens': event.usage.cachedInputTokens,
          'gen_ai.usage.cache_creation.input_tokens': event.usage.cacheWriteTokens,
          'gen_ai.response.model': event.model,
          'rolechart.usd': event.usage.usd || undefined,
        });
        return;
      case 'tool.started':
        this.#startEffect(event, 'execute_tool', event.call.name, {
          'gen_ai.tool.name': event.call.name,
          'gen_ai.tool.type': 'function',
          'gen_ai.tool.call.id': event.call.id,
          'gen_ai.tool.call.arguments': text ? JSON.stringify(event.call.arguments) : undefined,
        });
        return;
      case 'tool.ended':
        this.#end(event, event.key, { 'gen_ai.tool.call.result': text ? event.result : undefined });
        return;
    }
  }

  /** Ends what is still open, the youngest first. */
  endRun(runId: string | undefined, at: number, status: string): void {
    for (const span of [...(this.#runs.get(runId)?.spans.values() ?? [])].reverse()) {
      span.setAttribute('rolechart.status', status).end(new Date(at));
    }
    this.#runs.delete(runId);
  }

  endAll(): void {
    for (const runId of this.#runs.keys()) this.endRun(runId, Date.now(), 'untraced');
  }

  #open({ runId }: Origin): Open {
    const open = this.#runs.get(runId) ?? { spans: new Map(), queued: new Map() };
    this.#runs.set(runId, open);
    return open;
  }

  /** The open span with this key, or else with the longest prefix of it. */
  #above({ runId }: Origin, key: string): Span | undefined {
    const spans = this.#runs.get(runId)?.spans;
    let prefix = key;
    while (prefix !== RUN && !spans?.has(prefix)) prefix = prefix.slice(0, Math.max(0, prefix.lastIndexOf('/')));
    return spans?.get(prefix);
  }

  #startTurn(event: SystemEvent): Span {
    const { parent = this.#above(event, turnKey(event)), message } = this.#open(event).queued.get(event.replyId) ?? {};
    return this.#start(event, turnKey(event), parent, 'invoke_agent', event.role ?? '', {
      'gen_ai.provider.name': this.#options.provider ?? 'openai',
      'gen_ai.agent.id': event.roleId,
      'gen_ai.input.messages': this.#options.text && message ? messagesOf('user', message) : undefined,
      'rolechart.reply_id': event.replyId,
    });
  }

  #startEffect(event: SystemEvent & { key: string }, operation: string, subject: string, more: Attributes): void {
    // A turn that goes on after a resume does not start again.
    if (event.replyId !== undefined && !this.#open(event).spans.has(turnKey(event))) this.#startTurn(event);
    this.#start(event, event.key, this.#above(event, event.key), operation, subject, more);
  }

  #start(
    event: SystemEvent,
    key: string,
    parent: Span | undefined,
    operation: string,
    subject: string,
    more: Attributes,
  ): Span {
    const { ROOT_CONTEXT, SpanKind, trace } = this.#api;
    const attributes = {
      'gen_ai.operation.name': operation,
      'gen_ai.conversation.id': event.runId,
      'gen_ai.agent.name': event.role,
      ...more,
    };
    const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    // Never the active context: events of many callers reach a listener in one go, in the context of the first.
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    const options = { kind, attributes, startTime: new Date(event.at) };
    const span = this.#tracer.startSpan(`${operation} ${subject}`, options, context);
    this.#open(event).spans.set(key, span);
    return span;
  }

  #end(event: SystemEvent & { error?: ErrorRecord }, key: string, attributes: Attributes): void {
    const spans = this.#runs.get(event.runId)?.spans;
    const span = spans?.get(key)?.setAttributes(attributes);
    const { error } = event;
    // Work that somebody called off has not failed.
    if (error?.name === 'CancelledError') span?.setAttribute('rolechart.status', error.code ?? 'cancelled');
    else if (error) {
      const message = this.#options.text ? error.message : undefined;
      span?.setAttribute('error.type', typeOf(error)).setStatus({ code: this.#api.SpanStatusCode.ERROR, message });
    }
    span?.end(new Date(event.at));
    spans?.delete(key);
    // A conversation never says that it has ended.
    if (spans?.size === 0 && this.#runs.get(event.runId)?.queued.size === 0) this.#runs.delete(event.runId);
  }
}

const typeOf = ({ code, name }: ErrorRecord): string => code ?? name;

/** Makes OpenTelemetry spans of the system's runs, turns, model calls and tools, until it stops or you unsubscribe. */
export async function traceSystem(
  system: Pick<System, 'events$'>,
  options: TraceOptions = {},
): Promise<Unsubscribable> {
  let api: Api;
  try {
    api = await import('@opentelemetry/api');
  } catch (cause) {
    throw missingPackage('@opentelemetry/api', 'tracing', cause);
  }
  const tracing = new Tracing(api, options);
  const subscription = system.events$.subscribe((event) => tracing.take(event));
  subscription.add(() => tracing.endAll());
  return subscription;
}
