import type { Recap } from '../../../machines/agent.ts';
import type { Message } from '../../../machines/message.ts';
import type { Invocation } from '../../runtime/invocation.ts';
import type { Member } from '../../runtime/member.ts';
import type { PromptMessage } from '../../runtime/model.ts';
import type { CallOptions } from '../../runtime/model-call.ts';
import type { Turn } from '../../runtime/turn.ts';
import { History, type Line } from './history.ts';
import { isFromCaller, speech, tokensOf } from './lines.ts';
import type { Persona } from './persona.ts';
import * as wording from './wording.ts';

/** Each agent's history before its latest turn, and how much of the memory that covers. */
const histories = new WeakMap<Member, { history: History; length: number }>();

/** The memory as a turn sees it: all from before it, then its message, whole, and then its own rounds of tool calls. */
export class View {
  readonly turn: Turn;
  readonly history: History;
  /** How much of the memory came before the turn. */
  readonly seen: number;
  readonly #request: readonly PromptMessage[];

  /** `recap` is one that is not remembered yet. */
  constructor(invocation: Invocation, recap?: Recap) {
    const turn = invocation.turn as Turn;
    const { member, message, replyId } = turn;
    const memory = member.memory.all;
    const began = turn.memoryLength as number;
    this.turn = turn;
    this.seen = memory[began - 1]?.id === message.id ? began - 1 : began;
    this.#request = speech(message, false, Number.POSITIVE_INFINITY);

    const before = historyUpTo(member, this.seen);
    this.history = recap || memory.length > began ? before.copy() : before;
    for (let index = began; index < memory.length; index++) {
      const later = memory[index] as Message;
      if (later.replyId === replyId) this.history.add(later, index);
    }
    if (recap) this.history.cut(recap, replyId);

    const { role, settings } = this.speaker;
    turn.action = settings.cause;
    turn.speaker = role === member.role ? undefined : role.name;
  }

  get speaker(): Persona {
    return this.history.speaker;
  }

  get name(): string {
    return this.turn.speaker ?? this.turn.member.name;
  }

  get tokens(): number {
    return this.history.tokens + tokensOf(this.#request);
  }

  /** Oldest first. The latest results are not among them, since the model has yet to read those. */
  get droppable(): readonly Line[] {
    const { lines } = this.history;
    return (lines.at(-1)?.index ?? -1) >= this.seen ? lines.slice(0, -1) : lines;
  }

  /** An agent that was handed the conversation uses its own model, or the system's, or else that of the first. */
  get callOptions(): CallOptions {
    const { member } = this.turn;
    return { model: this.speaker.role.model ?? member.cast.runtime.model, hooks: this.speaker.hooksFor(member) };
  }

  prompt(): PromptMessage[] {
    const { lines, messages, hasCompany } = this.history;
    let ofThisTurn = 0;
    for (let at = lines.length - 1; (lines[at]?.index ?? -1) >= this.seen; at--) {
      ofThisTurn += (lines[at] as Line).prompt.length;
    }
    const { instructions } = this.speaker.settings;
    const alone = !hasCompany && isFromCaller(this.turn.message);
    const content = alone ? instructions : `${instructions}\n\n${wording.company(this.name)}`.trimStart();
    const system: PromptMessage[] = content ? [{ role: 'system', content }] : [];
    const prompt = system.concat(messages);
    prompt.splice(prompt.length - ofThisTurn, 0, ...this.#request);
    return prompt;
  }
}

function historyUpTo(member: Member, length: number): History {
  let known = histories.get(member);
  if (!known) {
    known = { history: new History(member), length: 0 };
    histories.set(member, known);
  }
  for (; known.length < length; known.length++)
    known.history.add(member.memory.all[known.length] as Message, known.length);
  return known.history;
}
