import type { EventObject } from 'xstate';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Wait } from '../../runtime/api/events.ts';
import type { Usage } from '../../runtime/api/model.ts';
import type { AskOptions, InterruptOptions, Role, Speaker } from '../../runtime/api/roles.ts';
import type { Conversation, OpenOptions, Run, StartOptions, Workflow } from '../../runtime/api/runs.ts';
import type { System } from '../../runtime/system.ts';
import { DRAIN_MS } from './closing.ts';

export interface RequestScope {
  /** Aborts if the client leaves before it has its response, or when its WebSocket closes. */
  readonly signal: AbortSignal;
  /** What the `context` option gave for this request. */
  readonly context: unknown;
}

/** `ask` and `stream` get the request's signal and context. `tell` outlives the request, and gets only the context. */
export interface RequestRole extends Speaker, RequestScope {}

export interface RequestSystem extends RequestScope {
  readonly system: System;
  /** The role lives until the request has ended and its turns have drained. */
  spawn(role: Role): RequestRole;
  open(role: Role, id: string, options?: OpenOptions): RequestRole & Conversation;
  /** With the request's signal and context. With `{ signal: undefined }`, the run outlives a disconnect. */
  start<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    input: NoInfer<Input>,
    options?: StartOptions & OpenOptions,
  ): Run<Output, Event>;
}

export interface MiddlewareOptions<Native, Key extends string> {
  readonly system: System;
  /** Default `rolechart`. One that is in use is an error. */
  readonly key?: Key;
  /** JSON for tools and actions. It is called at the first use, so it sees what later middleware has set. */
  readonly context?: (request: Native) => unknown;
  /** How long work may continue once the server closes. Default 10,000. With `false`, the system is left running. */
  readonly drainMs?: number | false;
}

export interface RoleOption<Native> {
  /** Puts this role under the key, in place of the system. A definition is spawned for the request. */
  readonly role: (request: Native) => Role | Speaker;
}

export type AnyOptions<Native> = MiddlewareOptions<Native, string> & Partial<RoleOption<Native>>;

/** Calls the listener once, when the request is over, with whether the client left. */
export type OnEnd<Native> = (request: Native, listener: (left: boolean) => void) => void;

export const DEFAULT_KEY = 'rolechart';

export const keyInUse = (key: string): UsageError =>
  new UsageError('conflict', `The request already has "${key}". Give the middleware another \`key\`.`);

/** Everything is made at its first use, so that a route which never looks pays for one small object. */
abstract class Scope<Native> implements RequestScope {
  protected readonly options: AnyOptions<Native>;
  protected readonly request: Native;
  readonly #onEnd: OnEnd<Native>;
  #signal: AbortSignal | undefined;
  #context: [unknown] | undefined;

  constructor(options: AnyOptions<Native>, request: Native, onEnd: OnEnd<Native>) {
    this.options = options;
    this.request = request;
    this.#onEnd = onEnd;
  }

  static isOf(value: unknown, options: object): boolean {
    return value instanceof Scope && value.options === options;
  }

  get signal(): AbortSignal {
    if (!this.#signal) {
      const controller = new AbortController();
      this.#signal = controller.signal;
      this.#onEnd(this.request, (left) => left && controller.abort());
    }
    return this.#signal;
  }

  get context(): unknown {
    this.#context ??= [this.options.context?.(this.request)];
    return this.#context[0];
  }

  protected withRequest<Options extends AskOptions>(given: Options | undefined): Options {
    const options = { signal: this.signal, context: this.context, ...given } as Options;
    return given?.signal ? { ...options, signal: AbortSignal.any([given.signal, this.signal]) } : options;
  }

  protected spawned(role: Role): Speaker {
    const handle = this.options.system.spawn(role);
    this.#onEnd(this.request, () => void handle.stop({ drainMs: this.options.drainMs || DRAIN_MS }));
    return handle;
  }

  protected bound(speaker: Speaker): RequestRole {
    const scope = new RoleScope(this.options, this.request, this.#onEnd, speaker);
    scope.#signal = this.signal;
    scope.#context = [this.context];
    return scope as RequestRole;
  }
}

class SystemScope<Native> extends Scope<Native> implements RequestSystem {
  get system(): System {
    return this.options.system;
  }

  spawn(role: Role): RequestRole {
    return this.bound(this.spawned(role));
  }

  open(role: Role, id: string, options?: OpenOptions): RequestRole & Conversation {
    const conversation = this.system.open(role, id, options);
    const stored = Object.assign(this.bound(conversation), {
      id,
      events: conversation.events.bind(conversation),
      memory: conversation.memory.bind(conversation),
    });
    return Object.defineProperty(stored, 'ready', { get: () => conversation.ready }) as RequestRole & Conversation;
  }

  start<Input, Output, Event extends EventObject>(
    workflow: Workflow<Input, Output, Event>,
    input: Input,
    options?: StartOptions,
  ): Run<Output, Event> {
    return this.system.start(workflow, input, this.withRequest(options));
  }
}

class RoleScope<Native> extends Scope<Native> {
  #picked: Speaker | undefined;

  constructor(options: AnyOptions<Native>, request: Native, onEnd: OnEnd<Native>, picked?: Speaker) {
    super(options, request, onEnd);
    this.#picked = picked;
  }

  get #speaker(): Speaker {
    if (!this.#picked) {
      const picked = this.options.role?.(this.request) as Role | Speaker;
      this.#picked =
        typeof (picked as Speaker)?.ask === 'function' ? (picked as Speaker) : this.spawned(picked as Role);
    }
    return this.#picked;
  }

  get name(): string {
    return this.#speaker.name;
  }

  async ask(message: MessageInput, options?: AskOptions): Promise<Message> {
    return this.#speaker.ask(message, this.withRequest(options));
  }

  stream(message: MessageInput, options?: AskOptions): ReturnType<Speaker['stream']> {
    return this.#speaker.stream(message, this.withRequest(options));
  }

  async tell(message: MessageInput, options?: AskOptions): Promise<{ replyId: string }> {
    return this.#speaker.tell(message, { context: this.context, ...options });
  }

  async observe(message: MessageInput): Promise<void> {
    return this.#speaker.observe(message);
  }

  async memory(): Promise<readonly Message[]> {
    return this.#speaker.memory();
  }

  async interrupt(reason?: string | InterruptOptions): Promise<void> {
    return this.#speaker.interrupt(reason);
  }

  async waiting(): Promise<readonly Wait[]> {
    return this.#speaker.waiting();
  }

  async answer(waitId: string, value: unknown): Promise<void> {
    return this.#speaker.answer(waitId, value);
  }

  async usage(): Promise<Usage> {
    return this.#speaker.usage();
  }
}

export const scopeFor = <Native>(options: AnyOptions<Native>, request: Native, onEnd: OnEnd<Native>): RequestScope =>
  options.role ? new RoleScope(options, request, onEnd) : new SystemScope(options, request, onEnd);

/** Whether that same middleware put it there, as happens when two routers both use it. */
export const isScopeOf = (value: unknown, options: object): boolean => Scope.isOf(value, options);
