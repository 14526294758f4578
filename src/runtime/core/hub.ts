import type { Message, MessageInput } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { Hub } from '../api/hubs.ts';
import type { RoleHandle } from '../api/roles.ts';
import { hasOwnId, isFromCaller, toMessage } from '../base/message.ts';
import { Broadcaster, guardObserver } from '../base/observable.ts';
import { Queue } from '../base/queue.ts';
import { filter, type Observable, Subject, type Subscription } from '../base/rxjs.ts';
import type { Env } from '../env/env.ts';
import type { RoleInstance } from './role-instance.ts';
import { instanceOf } from './role-instance.ts';
import type { Session } from './session.ts';
import type { Turn } from './turn.ts';

interface Delivery {
  readonly message: Message;
  readonly sender: RoleInstance | undefined;
  readonly wakes: boolean;
  /** Its id was made for it just now, so no role can have it already. */
  readonly isNew: boolean;
  /** Those who have had it, if it goes through several hubs. */
  readonly reached: Set<RoleInstance> | undefined;
}

export const isFor = (instance: RoleInstance, message: Message): boolean =>
  (message.from !== instance.name || isFromCaller(message)) && (message.to?.includes(instance.name) ?? true);

export class RoleHub implements Hub {
  readonly name: string;
  readonly env: Env;
  /** Set for the hub of a run. */
  readonly session: Session | undefined;
  /** Each participant subscribes to what is for it. */
  readonly deliveries = new Subject<Delivery>();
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
    if (instance.session.env !== this.env || instance.session.run) {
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
    publish(message, [this], { wakes: true, isNew: !hasOwnId(input) });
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
    const listening = this.deliveries
      .pipe(filter((delivery) => reaches(instance, delivery)))
      .subscribe(guardObserver({ next: (delivery) => receive(instance, delivery) }, this.env.listenerFailed));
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

const reaches = (instance: RoleInstance, { message, sender, reached }: Delivery): boolean =>
  sender !== instance && isFor(instance, message) && !reached?.has(instance);

function receive(instance: RoleInstance, { message, sender, wakes, isNew, reached }: Delivery): void {
  const { env } = instance.session;
  reached?.add(instance);
  const heard = instance.observe(message, isNew);
  if (!heard || instance.stopped) return;
  if (wakes && instance.role.on.includes(heard.cause)) {
    instance.enqueue({ replyId: env.newId(), message: heard, asked: false, sender });
  } else env.inspection?.passed('HEARD', heard, sender?.chart.actor, instance.chart.actor);
}

const publications = new Queue<() => void>();

/** Gives a message once to each participant of these hubs that it is for. `turn` is the one that made it. */
export function publish(
  message: Message,
  hubs: readonly RoleHub[],
  { turn, wakes, isNew }: { turn?: Turn } & Pick<Delivery, 'wakes' | 'isNew'>,
): void {
  const delivery = {
    message,
    sender: turn?.instance,
    wakes,
    isNew,
    reached: hubs.length > 1 ? new Set<RoleInstance>() : undefined,
  };
  publications.push(() => {
    announce(delivery, hubs, turn);
    for (const hub of hubs) hub.published.next(message);
    for (const hub of hubs) hub.deliveries.next(delivery);
  });
  // One at a time across all hubs. One that began inside another would reorder messages and fill the stack.
  if (publications.size > 1) return;
  for (let next = publications.peek(); next; next = publications.peek()) {
    try {
      next();
    } finally {
      publications.shift();
    }
  }
}

function announce(delivery: Delivery, hubs: readonly RoleHub[], turn: Turn | undefined): void {
  const { message, sender, isNew } = delivery;
  const { env, session } = hubs[0] as RoleHub;
  const teller = sender?.session ?? session;
  if (!teller?.run && !env.events.observed) return;
  const recipients = [...new Set(hubs.flatMap(({ instances }) => instances))]
    .filter((instance) => reaches(instance, delivery) && (isNew || !instance.memory.has(message.id)))
    .map(({ name }) => name);
  const event = { type: 'message.published', message, hubs: hubs.map(({ name }) => name), recipients } as const;
  session?.run?.transcript.add(message, event.hubs);
  if (teller) teller.emit(event, { origin: (turn ?? teller).origin });
  else env.events.next({ ...event, at: env.clock.now() });
}
