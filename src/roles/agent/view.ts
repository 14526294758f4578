import type { Json, Message } from '../../../machines/message.ts';
import type { Recap } from '../../../machines/roles/agent.ts';
import type { PromptMessage } from '../../runtime/api/model.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { attachment } from '../../runtime/base/attach.ts';
import { isFromCaller } from '../../runtime/base/message.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import type { Turn } from '../../runtime/core/turn.ts';
import type { CallOptions } from '../../runtime/scope/model-call.ts';
import type { SavedHistory } from './history.ts';
import { History, isOwn, type Line, speakerAfter } from './history.ts';
import { defused, speech, tokensOf } from './lines.ts';
import { asRecap, asToolUse } from './notes.ts';
import { Persona } from './persona.ts';
import { untagging } from './untag.ts';
import * as wording from './wording.ts';

type Voice = Pick<Turn, 'speaker' | 'action'>;

/** Each agent's history before its latest turn, and how much of the memory that covers. */
const histories = attachment<RoleInstance, { history: History; length: number; role: Role }>();

/** The memory as a turn sees it: all from before it, then its message, whole, and then its own rounds of tool calls. */
export class View {
  readonly turn: Turn;
  /** How much of the memory came before the turn. */
  readonly seen: number;
  readonly speaker: Persona;
  /** In tokens. */
  readonly window: number;
  readonly recap: Recap | undefined;
  readonly #before: History;
  readonly #during: History;

  /** `pending` is a recap that is not remembered yet. */
  constructor(turn: Turn, pending?: Recap) {
    const { instance, message, replyId } = turn;
    const { memory } = instance;
    const began = turn.memoryLength as number;
    this.turn = turn;
    this.seen = memory.at(began - 1)?.id === message.id ? began - 1 : began;

    let before = historyUpTo(instance, this.seen);
    let during = new History(before);
    for (let index = began; index < memory.length; index++) {
      const later = memory.at(index) as Message;
      if (later.replyId === replyId) during = during.add(later, index);
    }
    if (pending) during = during.cut(pending, replyId);
    // A turn's later recap leaves out all that its earlier ones did.
    if (during.recap && during.recap !== before.recap) before = before.cut(during.recap, replyId);
    this.#before = before;
    this.#during = during;
    this.speaker = during.speaker;
    this.window = during.window;
    this.recap = during.recap;
  }

  get name(): string {
    return this.turn.speaker ?? this.turn.instance.name;
  }

  get tokens(): number {
    return tokensOf(this.#opening()) + this.#before.tokens + tokensOf(this.#request()) + this.#during.tokens;
  }

  get overflows(): boolean {
    return Number.isFinite(this.window) && this.tokens > this.window && this.droppable.length > 0;
  }

  /** Oldest first. The latest results are not among them, since the model has yet to read those. */
  get droppable(): readonly Line[] {
    return this.#before.lines.concat(this.#during.lines.slice(0, -1));
  }

  /** An agent that was handed the conversation uses its own model, or the system's, or else that of the first. */
  get callOptions(): CallOptions {
    const { instance } = this.turn;
    const model = this.speaker.role.model ?? instance.session.env.model;
    return { model, hooks: this.speaker.hooksFor(instance), filter: untagging };
  }

  prompt(): PromptMessage[] {
    const { instructions } = this.speaker.settings;
    const alone = !this.#before.hasCompany && isFromCaller(this.turn.message);
    const content = alone ? instructions : `${instructions}\n\n${wording.company(this.name)}`.trimStart();
    const system: PromptMessage[] = content ? [{ role: 'system', content }] : [];
    return system.concat(this.#opening(), this.#before.messages, this.#request(), this.#during.messages);
  }

  #opening(): PromptMessage[] {
    const { before, summary } = this.recap ?? {};
    if (!before && !summary) return [];
    return [{ role: 'user', content: summary ? wording.summaryOfStart(defused(summary)) : wording.LEFT_OUT }];
  }

  #request(): PromptMessage[] {
    return speech(this.turn.message, false, Number.POSITIVE_INFINITY);
  }
}

/** The view of the turn that this code is part of. That turn's reply is then from the view's speaker, however it ends. */
export function beginView(invocation: Invocation, pending?: Recap): View {
  const turn = invocation.turn as Turn;
  const view = new View(turn, pending);
  Object.assign(turn, voice(view.speaker, turn.instance));
  return view;
}

/** For a turn that ends before it thinks. It leaves the history as it is, since another turn may be reading that. */
export function voiceOf(instance: RoleInstance): Voice {
  const { history, length } = knownHistory(instance);
  let { speaker } = history;
  for (let index = length; index < instance.memory.length; index++) {
    const message = instance.memory.at(index) as Message;
    if (isOwn(message, instance.name, speaker)) speaker = speakerAfter(asToolUse(message), speaker);
  }
  return voice(speaker, instance);
}

const voice = ({ role, settings }: Persona, instance: RoleInstance): Voice => ({
  speaker: role === instance.role ? undefined : role.name,
  action: settings.cause,
});

/** What a checkpoint needs in place of the messages that the window has left out. */
export function shorten(instance: RoleInstance): { count: number; view: Json } | undefined {
  const { length } = instance.memory;
  const history = historyUpTo(instance, length);
  const count = history.lines[0]?.index ?? length;
  return history.recap && count > 0
    ? { count, view: history.save(length, (index) => instance.memory.at(index)) as unknown as Json }
    : undefined;
}

function knownHistory(instance: RoleInstance): { history: History; length: number } {
  const { role, name, memory } = instance;
  let known = histories.get(instance);
  if (known?.role !== role) {
    const saved = memory.earlier?.view as SavedHistory | undefined;
    const history = History.begin(name, Persona.of(role), saved, (index) => memory.at(index) as Message);
    known = { history, length: saved?.length ?? 0, role };
    histories.set(instance, known);
  }
  return known;
}

function historyUpTo(instance: RoleInstance, length: number): History {
  const known = knownHistory(instance);
  for (; known.length < length; known.length++) {
    const message = instance.memory.at(known.length) as Message;
    if (!asRecap(message)?.forTurn) known.history = known.history.add(message, known.length);
  }
  return known.history;
}
