import { filter, type Observable, Subject, type Subscription } from 'rxjs';
import type { Message, MessageInput } from '../../machines/message.ts';
import { Broadcaster } from './broadcaster.ts';
import type { Cast } from './cast.ts';
import type { Hub, RoleHandle } from './contracts.ts';
import { UsageError } from './errors.ts';
import type { Member } from './member.ts';
import { isFromCaller, toMessage } from './message.ts';
import { memberOf } from './role-handle.ts';
import type { Runtime } from './runtime.ts';
import type { Turn } from './turn.ts';

/** A message on its way. Each participant that it is for adds itself. */
interface Offer {
  readonly message: Message;
  readonly sender: Member | undefined;
  readonly takers: Set<Member>;
}

export const isFor = (member: Member, message: Message): boolean =>
  (message.from !== member.name || isFromCaller(message)) && (message.to?.includes(member.name) ?? true);

export class RoleHub implements Hub {
  readonly name: string;
  readonly runtime: Runtime;
  /** Set for the hub of a run. */
  readonly cast: Cast | undefined;
  readonly offers = new Subject<Offer>();
  readonly published: Broadcaster<Message>;
  autoBroadcast = true;
  onClose: (() => void) | undefined;
  readonly #participants = new Map<string, { member: Member; listening: Subscription }>();
  #closed = false;

  constructor(runtime: Runtime, name: string, cast?: Cast) {
    this.name = name;
    this.runtime = runtime;
    this.cast = cast;
    this.published = new Broadcaster(runtime.listenerFailed);
  }

  get messages$(): Observable<Message> {
    return this.published.values$;
  }

  get members(): Member[] {
    return [...this.#participants.values()].map(({ member }) => member);
  }

  add(participant: RoleHandle): void {
    const member = memberOf(participant);
    if (member.cast.runtime !== this.runtime || member.cast.staging) {
      throw new UsageError('invalid_argument', `${member.name} was not spawned by this hub's system.`);
    }
    this.admit(member);
  }

  delete(participant: RoleHandle): void {
    this.remove(memberOf(participant));
  }

  setAutoBroadcast(on: boolean): void {
    this.autoBroadcast = on;
  }

  broadcast(input: MessageInput): Message {
    this.#throwIfClosed();
    const message = toMessage(input, this.runtime.newId);
    publish(message, [this], { wakes: true });
    return message;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const member of this.members) this.remove(member);
    this.published.complete();
    this.onClose?.();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  admit(member: Member): void {
    this.#throwIfClosed();
    member.throwIfStopped();
    const namesake = this.#participants.get(member.name)?.member;
    if (namesake === member) return;
    if (namesake) {
      const fix = 'Spawn one of them with another `name`.';
      throw new UsageError('conflict', `The hub "${this.name}" already has a participant named ${member.name}. ${fix}`);
    }
    const listening = this.offers
      .pipe(filter(({ message, sender }) => sender !== member && isFor(member, message)))
      .subscribe(({ takers }) => takers.add(member));
    this.#participants.set(member.name, { member, listening });
    member.hubs ??= new Set();
    member.hubs.add(this);
  }

  remove(member: Member): void {
    if (!member.hubs?.delete(this)) return;
    this.#participants.get(member.name)?.listening.unsubscribe();
    this.#participants.delete(member.name);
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
  const { runtime, cast } = hubs[0] as RoleHub;
  const sender = turn?.member;
  runtime.deliver(() => {
    const takers = new Set<Member>();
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
    cast?.staging?.past.transcript.add(message, event.hubs);
    const teller = sender?.cast ?? cast;
    if (teller) teller.emit(event, { origin: turn?.origin ?? { runId: cast?.staging?.runId } });
    else runtime.events.next({ ...event, at: runtime.clock.now() });

    for (const member of recipients) {
      const heard = member.observe(message);
      if (!heard || member.stopped) continue;
      if (!wakes || !member.role.on.includes(heard.cause)) runtime.inspection?.passed('HEARD', heard, sender, member);
      else member.enqueue({ replyId: runtime.newId(), message: heard, asked: false, sender });
    }
  });
}
