import type { Json, Message, MessageInput } from '../../../machines/message.ts';
import { reviveError } from '../api/errors.ts';
import type { EventOf, SystemEvent } from '../api/events.ts';
import type { AskOptions, Role } from '../api/roles.ts';
import type { Conversation, ForkOptions, OpenOptions, ResumeOptions } from '../api/runs.ts';
import { markHandled, onAbort } from '../base/async.ts';
import { requirePrice } from '../base/budget.ts';
import { hasOwnId, toMessage } from '../base/message.ts';
import { GuardedObservable } from '../base/observable.ts';
import { filter, lastValueFrom, map, Observable, Subscription, takeWhile } from '../base/rxjs.ts';
import { jsonSchemaOf } from '../base/validate.ts';
import { type Command, eventOf } from '../journal/entries.ts';
import { checkOptions, replyIdFor, replyIn } from '../scope/ask.ts';
import { seedOf } from '../store/store.ts';
import { fork } from './fork.ts';
import { StoredHandle, unlessStranded } from './handle.ts';
import type { MemoryPage } from './memory-page.ts';
import { checkPage, pageOf, readMemory } from './memory-page.ts';
import { checkMeta, checkRef, matching } from './ref.ts';
import type { RunRegistry } from './registry.ts';
import { reopen } from './resume.ts';

/** What `open` returns for a role. */
export class ConversationHandle extends StoredHandle implements Conversation {
  readonly name: string;
  readonly #opened: Promise<boolean>;
  readonly #meta: Json | undefined;
  #ready: Promise<void> | undefined;
  #seed = this.id;

  constructor(
    runs: RunRegistry,
    role: Role,
    id: string,
    options: (OpenOptions & Pick<ResumeOptions, 'force'>) | (ForkOptions & { forkOf: string }),
  ) {
    const { owner, meta } = options;
    super(runs, { id, definition: role, owner });
    const { env } = runs;
    const model = role.model ?? env.model;
    env.refuseIfStopping();
    checkRef(this.ref);
    this.#meta = checkMeta(meta);
    if (model) requirePrice(env.budget, model);
    this.name = role.name;
    this.#opened = markHandled(
      runs.withRunLock(id, async () => {
        if ('force' in options && options.force && runs.durable) await reopen(runs, this.ref, {}, true);
        const local = 'forkOf' in options ? undefined : runs.local(this.ref)?.record;
        const found =
          local ?? (await ('forkOf' in options ? fork(runs, this.ref, options.forkOf, options) : runs.store.get(id)));
        if (found) this.#seed = seedOf(found);
        if (found && !local) await runs.wake(this.ref, matching(this.ref, found).dueAt).catch(unlessStranded);
        return found !== undefined;
      }),
    );
  }

  get ready(): Promise<void> {
    const { runs, ref, id, name } = this;
    this.#ready ??= markHandled(
      runs.withRunLock(id, async () => {
        if (await this.#opened) return;
        const createdAt = runs.env.clock.now();
        matching(
          ref,
          await runs.store.create({ id, kind: 'role', name, createdAt, owner: ref.owner, meta: this.#meta }),
        );
      }),
    );
    return this.#ready;
  }

  readonly ask = (async (message: MessageInput, options: AskOptions = {}): Promise<Message> => {
    const ended = await lastValueFrom(this.#turn(message, options));
    return replyIn(ended as EventOf<'turn.ended'>, options.output);
  }) as Conversation['ask'];

  stream(message: MessageInput, options: AskOptions = {}): GuardedObservable<SystemEvent> {
    const events = this.#turn(message, options);
    return new GuardedObservable(this.runs.env.listenerFailed, (subscriber) => events.subscribe(subscriber));
  }

  async tell(message: MessageInput, options: AskOptions = {}): Promise<{ replyId: string }> {
    const command = { ...this.#toCommand(message, options), once: hasOwnId(message) };
    // Known only when it has been opened, since it may be a fork.
    const replyId = (): string => (command.once && replyIdFor(this.#seed, command.message)) || command.replyId;
    // The turn outlives this call, and so does the listener: the signal is the caller's to drop.
    onAbort(options.signal, () => this.cancelBySignal(() => ({ type: 'cancel', replyId: replyId() })));
    await this.command(() => ({ ...command, replyId: replyId() }), { output: options.output });
    return { replyId: replyId() };
  }

  async observe(message: MessageInput): Promise<void> {
    this.runs.env.refuseIfStopping();
    await this.command({ type: 'observe', message: toMessage(message, this.runs.env.newId) });
  }

  async memory(page?: MemoryPage): Promise<readonly Message[]> {
    const { runs, id, name } = this;
    const wanted = page && checkPage(page);
    await runs.withRunLock(id, () => this.opened());
    const { mainRole, recorder } = runs.local(this.ref)?.session ?? {};
    if (mainRole && !mainRole.memory.earlier) return pageOf(mainRole.memory.copy(), wanted);
    await recorder?.stored();
    if (!wanted) return Object.freeze((await this.past({ whole: true })).roles.get(name)?.memory ?? []);
    return runs.withRunLock(id, async () =>
      (await runs.store.get(id)) ? readMemory(runs.store, await runs.record(this.ref), wanted) : pageOf([], wanted),
    );
  }

  protected async opened(): Promise<void> {
    await this.#opened;
  }

  #toCommand(input: MessageInput, options: AskOptions): Command & { type: 'tell' } {
    const { env } = this.runs;
    env.refuseIfStopping();
    const { context, output } = checkOptions(options);
    const message = toMessage(input, env.newId);
    const ids = { replyId: env.newId(), once: false };
    return { type: 'tell', ...ids, message, context, output: output && jsonSchemaOf(output) };
  }

  /** The events of a new turn, from the journal, so that a caller sees only what is stored. */
  #turn(message: MessageInput, options: AskOptions): Observable<SystemEvent> {
    return new Observable((subscriber) => {
      const command = this.#toCommand(message, options);
      const { replyId } = command;
      const following = new Subscription();
      // Only the caller's leaving cancels the turn. When the system stops or the store fails, it stays for a resume.
      let open = true;
      const fail = (error: unknown): void => {
        open = false;
        subscriber.error(error);
      };
      const next = (event: SystemEvent): void => {
        if (event.type === 'turn.ended') open = false;
        subscriber.next(event);
        if (event.type === 'turn.ended' && 'error' in event) fail(reviveError(event.error));
      };
      let started = false;
      const isShown = (event: SystemEvent | undefined): event is SystemEvent => {
        if (event?.replyId !== replyId) return started && event?.type.startsWith('wait.') === true;
        started ||= event.type === 'turn.started';
        return true;
      };
      const before = (cursor: number): void => {
        const events = this.runs.feed.follow(this.id, cursor).pipe(
          map(eventOf),
          filter(isShown),
          takeWhile(({ type }) => type !== 'turn.ended', true),
        );
        following.add(events.subscribe({ next, error: fail, complete: () => subscriber.complete() }));
      };
      following.add(onAbort(options.signal, (error) => subscriber.error(error)));
      this.command(command, { output: options.output, before }).catch(fail);
      return () => {
        following.unsubscribe();
        if (open) void markHandled(this.command({ type: 'cancel', replyId }, { outlastsStop: true }));
      };
    });
  }
}
