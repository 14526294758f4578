import type { Recap } from '../../../machines/agent.ts';
import type { Message } from '../../../machines/message.ts';
import type { Member } from '../../runtime/member.ts';
import type { PromptMessage } from '../../runtime/model.ts';
import { defused, isFromCaller, speech, tokensOf, toolTraffic } from './lines.ts';
import { asCut, asToolUse, RECAP, TOOL_USE, type ToolUse } from './notes.ts';
import { Persona } from './persona.ts';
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

/**
 * What an agent makes of its memory: who speaks, and what the prompt holds. It follows from the messages alone, so a
 * stored conversation arrives at the same. It takes them one at a time, so a turn pays only for what is new.
 */
export class History {
  readonly #member: Member;
  speaker: Persona;
  /** In tokens. */
  window: number;
  /** The last one. */
  recap: Recap | undefined;
  lines: Line[] = [];
  /** Those of the recap and the lines. */
  messages: PromptMessage[] = [];
  tokens = 0;
  /** Whether anybody but the caller has spoken. */
  hasCompany = false;

  constructor(member: Member) {
    this.#member = member;
    this.speaker = Persona.of(member.role);
    this.window = this.speaker.settings.window?.tokens ?? Number.POSITIVE_INFINITY;
  }

  copy(): History {
    const copy = new History(this.#member);
    copy.speaker = this.speaker;
    copy.window = this.window;
    copy.recap = this.recap;
    copy.lines = this.lines.slice();
    copy.messages = this.messages.slice();
    copy.tokens = this.tokens;
    copy.hasCompany = this.hasCompany;
    return copy;
  }

  #lineOf(message: Message, index: number, own: boolean): Line {
    // No one message may crowd out all the others.
    const limit = this.window / 2;
    const use = own && message.cause === TOOL_USE ? asToolUse(message.data) : undefined;
    const prompt = use ? toolTraffic(message.content, use, limit) : speech(message, own, limit);
    return { index, message, own, prompt, tokens: tokensOf(prompt) };
  }

  add(message: Message, index: number): void {
    const { from, cause, content, data, replyId } = message;
    const own = !isFromCaller(message) && (from === this.#member.name || from === this.speaker.role.name);
    const cut = own && cause === RECAP ? asCut(data) : undefined;
    if (cut) {
      this.cut({ ...cut, summary: content }, replyId);
      return;
    }
    const line = this.#lineOf(message, index, own);
    this.#push(line);
    this.hasCompany ||= !own && !isFromCaller(message);
    if (line.prompt.length === 1) return;
    const handoff = (data as unknown as ToolUse).calls.find((call) => call.handoff);
    this.speaker = (handoff && this.speaker.kit.handoffs.get(handoff.name)) ?? this.speaker;
  }

  /** `replyId` is the turn that made the recap. */
  cut(recap: Recap, replyId: string | undefined): void {
    const { lines, window } = this;
    const kept = lines.filter(
      ({ index, message }) => index >= recap.before || (index >= recap.seen && message.replyId !== replyId),
    );
    this.recap = recap;
    this.window = Math.min(window, recap.tokens ?? window);
    const content = recap.summary ? wording.summaryOfStart(defused(recap.summary)) : wording.LEFT_OUT;
    this.lines = [];
    this.messages = recap.before > 0 ? [{ role: 'user', content }] : [];
    this.tokens = tokensOf(this.messages);
    for (const line of kept)
      this.#push(this.window === window ? line : this.#lineOf(line.message, line.index, line.own));
  }

  #push(line: Line): void {
    this.lines.push(line);
    for (const message of line.prompt) this.messages.push(message);
    this.tokens += line.tokens;
  }
}
