import type { z } from 'zod';
import type { Json, Message, MessageInput } from '../../../machines/message.ts';
import type { Reply } from '../../../machines/protocol.ts';
import {
  type BudgetError,
  CancelledError,
  isOurs,
  type Result,
  type RolechartError,
  recordError,
  UsageError,
} from '../api/errors.ts';
import type { Asker, Origin, SystemEvent, TurnOutcome } from '../api/events.ts';
import type { Hub } from '../api/hubs.ts';
import { markHandled, synchronous } from '../base/async.ts';
import { revised, toFailure, toMessage, toReply } from '../base/message.ts';
import type { Broadcaster } from '../base/observable.ts';
import { contextFor } from '../base/validate.ts';
import { through } from '../env/hooks.ts';
import type { Private } from '../journal/entries.ts';
import { publish } from './hub.ts';
import { hookInfo, Invocation } from './invocation.ts';
import type { RoleInstance } from './role-instance.ts';

export interface TurnRequest {
  readonly replyId: string;
  readonly message: Message;
  /** Whether somebody will hear of a failure. In a run, one that nobody hears of fails the run. */
  readonly asked: boolean;
  readonly context?: Json;
  readonly output?: z.ZodType;
  readonly hubs?: readonly (Hub | string)[];
  readonly sender?: RoleInstance;
  readonly askedBy?: Asker;
  /** What a resume needs to find it again. */
  readonly recorded?: Pick<Private, 'after' | 'toldBy'>;
  /** Gets the events of this turn alone. */
  readonly events?: Broadcaster<SystemEvent>;
}

export type Replied = Extract<TurnOutcome, { readonly reply: Message }>;

/** One message's way through a role: queued, run on the chart, and ended exactly once. */
export class Turn {
  readonly instance: RoleInstance;
  readonly replyId: string;
  readonly origin: Origin;
  readonly context: Json | undefined;
  readonly invocation: Invocation;
  events: Broadcaster<SystemEvent> | undefined;
  /** Its neighbours in the mailbox. */
  ahead: Turn | undefined;
  behind: Turn | undefined;
  /** As the hooks have passed it on. */
  message: Message;
  output: z.ZodType | undefined;
  started = false;
  /** Of the memory that it sees. Set once the chart has taken it. */
  memoryLength: number | undefined;
  /** The action that started last, and the cause of the reply unless that names another. */
  action: string | undefined;
  /** Who the reply is from, if the role speaks for another. */
  speaker: string | undefined;
  partial = '';
  result: Result<Replied> | undefined;
  /** The cursor of its end. */
  endedAt: number | undefined;
  /** The code that waits for its reply. */
  asker: Invocation | undefined;
  readonly #request: TurnRequest;
  readonly #listeners: ((result: Result<Replied>) => void)[] = [];
  /** Set while the chart has the turn: where its result goes. */
  #running: { resolve(reply: Reply | undefined): void; reject(error: RolechartError): void } | undefined;
  #ending = false;

  constructor(instance: RoleInstance, request: TurnRequest) {
    this.instance = instance;
    this.#request = request;
    this.replyId = request.replyId;
    this.message = request.message;
    this.context = request.context;
    this.output = request.output;
    this.events = request.events;
    this.origin = { ...instance.origin, replyId: request.replyId };
    this.invocation = new Invocation(instance.session, this, `${instance.id}/${request.replyId}`);
  }

  get running(): boolean {
    return this.#running !== undefined;
  }

  onEnded(listener: (result: Result<Replied>) => void): void {
    if (this.result) listener(this.result);
    else this.#listeners.push(listener);
  }

  /** It is now the role's turn under way. */
  begin(): void {
    const { session } = this.instance;
    if (!this.started) {
      try {
        contextFor(this.instance.role, this.invocation.context);
      } catch (error) {
        this.#fail(error);
        return;
      }
      try {
        session.ledger.admitTurn(session.budget);
      } catch (error) {
        if (!session.run?.overspend(error as BudgetError)) this.abort(error as BudgetError);
        return;
      }
      this.started = true;
      const { stateless, version } = this.instance.role;
      session.emit({ type: 'turn.started', messageId: this.message.id, cause: this.message.cause }, this, () => ({
        stateless: stateless || undefined,
        roleVersion: version,
      }));
    }
    if (this.instance.hooks.some((hooks) => hooks.turn)) void this.#runInHooks();
    else this.#run({ resolve: (reply) => this.#conclude(reply), reject: (error) => this.abort(error) });
  }

  /** The chart has taken the `TURN` with this id. */
  entered(replyId: string): void {
    if (replyId === this.replyId) this.memoryLength = this.instance.memory.length;
  }

  chartIsIdle(): void {
    const running = this.#running;
    if (!running || this.memoryLength === undefined) return;
    this.#running = undefined;
    const { result: ending } = this.instance.chart;
    let reply: Reply | undefined;
    try {
      if (ending === 'ignored') throw unhandled(this.instance.name, this.message.cause);
      if (ending && 'error' in ending) throw toFailure(ending.error);
      reply = toReply(ending?.value);
    } catch (error) {
      if (isOurs(error)) running.reject(error);
      else this.instance.crash(error);
      return;
    }
    running.resolve(reply);
  }

  interrupt(reason: string | undefined): void {
    if (!this.#stop(new CancelledError('interrupted', reason ?? 'The turn was interrupted.'))) return;
    const { role, session } = this.instance;
    const { partial, message } = this;
    let reply: Message | undefined;
    try {
      const shaped = toReply(synchronous(role.onInterrupt?.({ partial, reason, message }), 'onInterrupt'));
      reply = shaped && this.#toMessage(shaped, true);
    } catch (error) {
      session.env.warn('onInterrupt failed, so the reply is the partial text.', error, this.origin);
    }
    this.#settle({ value: { status: 'interrupted', reply: reply ?? this.#toMessage({ content: partial }, true) } });
  }

  /** Ends it with no reply, queued or under way. */
  abort(error: RolechartError): void {
    if (this.#stop(error)) this.#settle({ error });
  }

  #run(result: { resolve(reply: Reply | undefined): void; reject(error: RolechartError): void }): void {
    const { instance, replyId } = this;
    this.#running = result;
    if (this.memoryLength === undefined) {
      instance.remember(this.message, this);
      instance.chart.run({ message: this.message, replyId }, this.#request.sender?.chart.actor);
    } else if (instance.chart.idle) this.chartIsIdle();
  }

  async #runInHooks(): Promise<void> {
    const hooks = this.instance.hooks.flatMap((set) => set.turn ?? []);
    let called = false;
    const run = (message: Message): Promise<Reply | undefined> =>
      new Promise((resolve, reject) => {
        this.invocation.throwIfEnded();
        if (called) throw new UsageError('invalid_argument', 'A turn hook may call `next` only once.');
        called = true;
        if (this.memoryLength === undefined) this.message = message;
        this.invocation.onEnd(reject);
        this.#run({ resolve, reject });
      });
    type Next = (message: Message) => Promise<Reply | undefined>;
    const layers = hooks.map((hook) => async (message: Message, next: Next, info: ReturnType<typeof hookInfo>) => {
      const pass = async (given: MessageInput = message): Promise<Reply | undefined> => next(revised(message, given));
      return toReply(await hook(message, (given) => markHandled(pass(given)), info));
    });
    try {
      await undefined;
      this.invocation.throwIfEnded();
      this.#conclude(await through(layers, this.#request.message, hookInfo(this.invocation), run));
    } catch (error) {
      this.#fail(error);
    }
  }

  #conclude(reply: Reply | undefined): void {
    let message: Message;
    try {
      const given = reply ?? { content: '' };
      message = this.#toMessage(this.output ? this.instance.role.conform(given, this.output) : given, false);
    } catch (error) {
      this.#fail(error);
      return;
    }
    if (!this.#stop()) return;
    const marks = reply ? reply.finish && { finish: true as const } : { silent: true as const };
    this.#settle({ value: { status: 'replied', reply: message, ...marks } });
  }

  #fail(error: unknown): void {
    if (isOurs(error)) this.abort(error);
    else if (!this.#ending) this.instance.crash(error);
  }

  #toMessage({ content, data, files, to, cause, capped }: Reply, interrupted: boolean): Message {
    const { instance, replyId } = this;
    const { speaker, action } = (this.action === undefined && instance.role.voice?.(instance)) || this;
    const from = speaker ?? instance.name;
    const parts = { from, to, cause: cause ?? action ?? 'Reply', content, data, files, replyId, capped };
    return toMessage(interrupted ? { ...parts, interrupted } : parts, instance.session.env.newId);
  }

  /** Stops all its work. Returns false if it was ending already. */
  #stop(reason?: RolechartError): boolean {
    if (this.#ending) return false;
    this.#ending = true;
    if (reason) this.invocation.abort(reason);
    else this.invocation.close();
    const { chart } = this.instance;
    // After a resume the chart may be at work while the hooks have yet to reach it.
    const atWork = this.running || (this.memoryLength !== undefined && !chart.idle);
    this.#running = undefined;
    if (atWork) chart.abort();
    return true;
  }

  #settle(result: Result<Replied>): void {
    const { instance } = this;
    const { session } = instance;
    this.result = result;
    if (instance.turn !== this) instance.mailbox.remove(this);
    session.run?.dropUnclaimed(this.invocation);
    if ('error' in result) {
      const status = result.error instanceof CancelledError ? 'cancelled' : 'failed';
      this.endedAt = session.emit({ type: 'turn.ended', status, error: recordError(result.error) }, this);
      if (status === 'failed' && !this.#request.asked) session.run?.fail(result.error);
    } else {
      this.endedAt = session.emit({ type: 'turn.ended', ...result.value }, this);
      if (!result.value.silent) this.#share(result.value);
    }
    for (const listener of this.#listeners) listener(result);
    for (const listener of session.run?.turnListeners ?? []) listener(this);
    instance.turnEnded(this);
  }

  #share({ reply, finish }: Replied): void {
    const { instance } = this;
    const { run } = instance.session;
    instance.remember(reply, this, true);
    run?.transcript.add(reply, [], finish);
    if (!instance.hubs) return;
    const wanted = this.#request.hubs;
    const hubs = [...instance.hubs].filter(
      (hub) => hub.autoBroadcast && (!wanted || wanted.includes(hub) || wanted.includes(hub.name)),
    );
    if (hubs.length > 0) publish(reply, hubs, { turn: this, wakes: !(finish && run), isNew: true });
  }
}

export const unhandled = (role: string, cause: string): UsageError =>
  new UsageError(
    'unhandled',
    `${role} has no action for the cause "${cause}". List it in an \`on\`, or mark a \`default\`.`,
  );
