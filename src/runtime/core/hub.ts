import { filter, type Observable, Subject, type Subscription } from 'rxjs';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { Hub } from '../api/hubs.ts';
import type { RoleHandle } from '../api/roles.ts';
import { isFromCaller, toMessage } from '../base/message.ts';
import { Broadcaster } from '../base/observable.ts';
import type { Env } from '../env/env.ts';
import { instanceOf } from './role-handle.ts';
import type { RoleInstance } from './role-instance.ts';
import type { Session } from './session.ts';
import type { Turn } from './turn.ts';

/** A message on its way. Each participant that it is for adds itself. */
interface Offer {
  readonly message: Message;
  readonly sender: RoleInstance | undefined;
  readonly takers: Set<RoleInstance>;
}

export const isFor = (instance: RoleInstance, message: Message): boolean =>
  (message.from !== instance.name || isFromCaller(message)) && (message.to?.includes(instance.name) ?? true);

export class RoleHub implements Hub {
  readonly name: string;
  readonly env: Env;
  /** Set for the hub of a run. */
  readonly session: Session | undefined;
  readonly offers = new Subject<Offer>();
  readonly published: Broadcaster<Message>;
  autoBroadcast = true;
  onClose: (() => void) | undefined;
  readonly #participants = new Map<string, { instance: RoleInstance; listening: Subscription }>();
  #closed = false;

  constructor(env: Env, name: string, session?: Session) {
    this.name = name;
    this.env = env;
    this.session = session;
    this.published = new Broadcaster(env.listenerFailed);
  }

  get messages$(): Observable<Message> {
    return this.published.values$;
  }

  get instances(): RoleInstance[] {
    return [...this.#participants.values()].map(({ instance }) => instance);
  }

  add(participant: RoleHandle): void {
    const instance = instanceOf(participant);
    if (instance.session.env !== this.env || instance.session.staging) {
      throw new UsageError('invalid_argument', `${instance.name} was not spawned by this hub's system.`);
    }
    this.admit(instance);
  }

  delete(participant: RoleHandle): void {
    this.remove(instanceOf(participant));
  }

  setAutoBroadcast(on: boolean): void {
    this.autoBroadcast = on;
  }

  broadcast(input: MessageInput): Message {
    this.#throwIfClosed();
    const message = toMessage(input, this.env.newId);
    publish(message, [this], { wakes: true });
    return message;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const instance of this.instances) this.remove(instance);
    this.published.complete();
    this.onClose?.();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  admit(instance: RoleInstance): void {
    this.#throwIfClosed();
    instance.throwIfStopped();
    const namesake = this.#participants.get(instance.name)?.instance;
    if (namesake === instance) return;
    if (namesake) {
      const fix = 'Spawn one of them with another `name`.';
      throw new UsageError(
        'conflict',
        `The hub "${this.name}" already has a participant named ${instance.name}. ${fix}`,
      );
    }
    const listening = this.offers
      .pipe(filter(({ message, sender }) => sender !== instance && isFor(instance, message)))
      .subscribe(({ takers }) => takers.add(instance));
    this.#participants.set(instance.name, { instance, listening });
    instance.hubs ??= new Set();
    instance.hubs.add(this);
  }

  remove(instance: RoleInstance): void {
    if (!instance.hubs?.delete(this)) return;
    this.#participants.get(instance.name)?.listening.unsubscribe();
    this.#participants.delete(instance.name);
  }

  #throwIfClosed(): void {
    if (this.#closed) throw new UsageError('conflict', `The hub "${this.name}" is closed.`);
  }
}

/** Gives a message once to each participant of these hubs that it is for. `turn` is the one that made it. */
export function publish(
  message: Message,
  hubs: readonly RoleHub[],
  { turn, wakes }: { turn?: Turn; wakes: boolean },
): void {
  const { env, session } = hubs[0] as RoleHub;
  const sender = turn?.instance;
  env.deliver(() => {
    const takers = new Set<RoleInstance>();
    for (const hub of hubs) {
      hub.offers.next({ message, sender, takers });
      hub.published.next(message);
    }
    const recipients = [...takers].filter(({ memory }) => !memory.has(message.id));
    const event = {
      type: 'message.published',
      message,
      hubs: hubs.map(({ name }) => name),
      recipients: recipients.map(({ name }) => name),
    } as const;
    session?.staging?.replay.transcript.add(message, event.hubs);
    const teller = sender?.session ?? session;
    if (teller) teller.emit(event, { origin: turn?.origin ?? { runId: session?.staging?.runId } });
    else env.events.next({ ...event, at: env.clock.now() });

    for (const instance of recipients) {
      const heard = instance.observe(message);
      if (!heard || instance.stopped) continue;
      if (!wakes || !instance.role.on.includes(heard.cause)) env.inspection?.passed('HEARD', heard, sender, instance);
      else instance.enqueue({ replyId: env.newId(), message: heard, asked: false, sender });
    }
  });
}
