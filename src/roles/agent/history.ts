import type { Message } from '../../../machines/message.ts';
import type { Recap } from '../../../machines/roles/agent.ts';
import type { PromptMessage } from '../../runtime/api/model.ts';
import { isFromCaller } from '../../runtime/base/message.ts';
import { speech, tokensOf, toolTraffic } from './lines.ts';
import { asFiltered, asRecap, asToolUse, type ToolUse } from './notes.ts';
import type { Persona } from './persona.ts';
import * as wording from './wording.ts';

/** What one message of memory puts in a prompt. It is kept or left out whole. */
export interface Line {
  /** Its place in memory. */
  readonly index: number;
  readonly message: Message;
  readonly own: boolean;
  readonly prompt: readonly PromptMessage[];
  readonly tokens: number;
}

/** `name` is that of the role that was spawned. */
export const isOwn = (message: Message, name: string, speaker: Persona): boolean =>
  !isFromCaller(message) && (message.from === name || message.from === speaker.role.name);

export function speakerAfter(use: ToolUse | undefined, speaker: Persona): Persona {
  const handoff = use?.calls.find((call) => call.handoff);
  return (handoff && speaker.kit.handoffs.get(handoff.name)) ?? speaker;
}

/** A history as a checkpoint holds it. */
export interface SavedHistory extends Pick<History, 'recap' | 'hasCompany' | 'learned'> {
  /** Of the memory that it covers. */
  readonly length: number;
  readonly speaker: string;
  /** With the message, if it is not the one in memory. */
  readonly lines: readonly { readonly index: number; readonly own: boolean; readonly message?: Message }[];
}

/** The agent of that name, among those that the first can hand over to, step by step. */
function personaNamed(name: string, first: Persona): Persona {
  const reached = new Set([first]);
  for (const persona of reached) {
    if (persona.role.name === name) return persona;
    for (const next of persona.kit.handoffs.values()) reached.add(next);
  }
  return first;
}

/**
 * What an agent makes of a stretch of its memory: who speaks, and what the prompt holds. It follows from the messages
 * alone, so a stored conversation arrives at the same. It takes them one at a time, so a turn pays only for what is new.
 */
export class History {
  /** That of the role that was spawned. */
  readonly name: string;
  speaker: Persona;
  /** In tokens. */
  readonly window: number;
  /** The last one. */
  readonly recap: Recap | undefined;
  readonly lines: Line[] = [];
  /** Those of the lines. */
  readonly messages: PromptMessage[] = [];
  tokens = 0;
  /** Whether anybody but the caller has spoken. */
  hasCompany = false;
  /** The window that the model's refusals have set. */
  learned: number | undefined;

  /** Starts with no lines. */
  constructor({ name, speaker, window, recap }: Pick<History, 'name' | 'speaker' | 'window' | 'recap'>) {
    this.name = name;
    this.speaker = speaker;
    this.window = window;
    this.recap = recap;
  }

  static begin(name: string, first: Persona, saved: SavedHistory | undefined, at: (index: number) => Message): History {
    const window = Math.min(
      first.settings.window?.tokens ?? Number.POSITIVE_INFINITY,
      saved?.learned ?? Number.POSITIVE_INFINITY,
    );
    const speaker = saved ? personaNamed(saved.speaker, first) : first;
    const history = new History({ name, speaker, window, recap: saved?.recap });
    if (!saved) return history;
    for (const { index, own, message = at(index) } of saved.lines) {
      history.#push(history.#lineOf(message, index, own, own ? asToolUse(message) : undefined));
    }
    return Object.assign(history, { hasCompany: saved.hasCompany, learned: saved.learned });
  }

  save(length: number, at: (index: number) => Message | undefined): SavedHistory {
    const { recap, hasCompany, learned } = this;
    const lines = this.lines.map(({ index, own, message }) => ({
      index,
      own,
      message: message === at(index) ? undefined : message,
    }));
    return { length, speaker: this.speaker.role.name, recap, hasCompany, learned, lines };
  }

  /** Returns itself with one more line, or for a recap, what `cut` gives. */
  add(message: Message, index: number): History {
    const own = isOwn(message, this.name, this.speaker);
    const recap = own && asRecap(message);
    if (recap) return this.cut(recap, message.replyId);
    const filtered = own ? asFiltered(message) : undefined;
    if (filtered !== undefined) return this.#withoutFiltered(filtered);
    const use = own ? asToolUse(message) : undefined;
    this.#push(this.#lineOf(message, index, own, use));
    this.hasCompany ||= !own && !isFromCaller(message);
    this.speaker = speakerAfter(use, this.speaker);
    return this;
  }

  /** A new one, without the lines that the recap leaves out. `replyId` is the turn that made the recap. */
  cut(recap: Recap, replyId: string | undefined): History {
    const window = Math.min(this.window, recap.tokens ?? this.window);
    const rest = new History({ name: this.name, speaker: this.speaker, window, recap });
    rest.hasCompany = this.hasCompany;
    rest.learned = recap.tokens === undefined ? this.learned : Math.min(recap.tokens, this.learned ?? recap.tokens);
    for (const line of this.lines) {
      const { message, index, own } = line;
      if (index < recap.before && (index < recap.seen || message.replyId === replyId)) continue;
      rest.#push(
        window === this.window ? line : rest.#lineOf(message, index, own, own ? asToolUse(message) : undefined),
      );
    }
    return rest;
  }

  /**
   * A text that a filter refuses would make every later turn fail. It is among those that came after the model's last
   * answer: the results of its calls, or what others said before the turn began.
   */
  #withoutFiltered(seen: number): History {
    const rest = new History(this);
    rest.hasCompany = this.hasCompany;
    rest.learned = this.learned;
    const answered = this.lines.findLastIndex(({ own, message }) => own && !message.interrupted);
    for (const [at, line] of this.lines.entries()) {
      const { message, index, own } = line;
      const { files: _, data: __, ...bare } = message;
      const use = at === answered ? asToolUse(message) : undefined;
      if (use) {
        const calls = use.calls.map(({ files: _, ...call }) => ({ ...call, result: wording.FILTERED }));
        const data = { ...use, calls };
        rest.#push(rest.#lineOf({ ...bare, data } as Message, index, own, data));
      } else if (at > answered && !own && index < seen) {
        rest.#push(rest.#lineOf({ ...bare, content: wording.FILTERED }, index, own, undefined));
      } else rest.#push(line);
    }
    return rest;
  }

  #lineOf(message: Message, index: number, own: boolean, use: ToolUse | undefined): Line {
    // No one message may crowd out all the others.
    const limit = this.window / 2;
    const prompt = use ? toolTraffic(message.content, use, limit) : speech(message, own, limit);
    return { index, message, own, prompt, tokens: tokensOf(prompt) };
  }

  #push(line: Line): void {
    this.lines.push(line);
    for (const message of line.prompt) this.messages.push(message);
    this.tokens += line.tokens;
  }
}
