import type { StateValue } from 'xstate';
import type { EventOf, SystemEvent } from '../runtime/api/events.ts';
import type { Label } from '../runtime/api/model.ts';
import { estimateTokens } from '../runtime/base/budget.ts';
import { clockTime, counted, safeBlock, safeLine } from './terminal.ts';

/** What else a command has to say of an event, such as a debater's words. A `notice` is from no role. */
export type Narrator = (event: SystemEvent) => string | { notice: string } | undefined;

export interface RoleProgress {
  readonly name: string;
  /** The top state of its chart. */
  state: string;
  /** The actions under way by their keys, each with its file if it has one. */
  readonly actions: Map<string, string>;
  next: readonly string[];
}

const topOf = (state: StateValue): string => (typeof state === 'string' ? state : Object.keys(state).join(', '));

const titleOf = ({ action, file }: Label): string => safeLine(file ? `${action} ${file}` : action);

/** What a run's events add up to. All its text is safe for a terminal. */
export class Progress {
  readonly roles = new Map<string, RoleProgress>();
  /** Of the calls that have ended. */
  tokens = 0;
  readonly #since: number;
  readonly #narrate: Narrator | undefined;
  /** The model calls under way, with how much each has said. */
  readonly #calls = new Map<string, { roleId: string | undefined; label: Label; chars: number }>();
  #files: { done: number; total: number } | undefined;
  #usd = 0;

  /** Events from before `since` are those of a resumed run: they count, but are not told again. */
  constructor(since: number, narrate?: Narrator) {
    this.#since = since;
    this.#narrate = narrate;
  }

  /** Takes an event in. Returns its line, if it has one; a `passing` line says only what the live display shows. */
  add(event: SystemEvent): { text: string; passing: boolean } | undefined {
    this.#trackRole(event);
    this.#trackCall(event);
    if (event.type === 'progress') this.#trackFiles(event);
    const told = event.at < this.#since ? undefined : (this.#narrate?.(event) ?? this.#describe(event));
    if (told === undefined) return undefined;
    const [role, text] = typeof told === 'string' ? [event.role, told] : [undefined, told.notice];
    const who = role === undefined ? '' : `${safeLine(role)}: `;
    const time = clockTime(event.at - this.#since);
    const indent = ' '.repeat(time.length + 3);
    return { text: `${time} ${who}${safeBlock(text, indent)}`, passing: event.type === 'model.started' };
  }

  /** What a role is doing: its model calls, which know their files, or else its actions. */
  work(roleId: string): string[] {
    const calls = [...this.#calls.values()].filter((call) => call.roleId === roleId).map(({ label }) => titleOf(label));
    return calls.length > 0 ? calls : [...new Set(this.roles.get(roleId)?.actions.values())];
  }

  /** Files, tokens, money and time. The tokens of replies that are still arriving are estimated. */
  totals(now: number): string {
    const arriving = [...this.#calls.values()].reduce((sum, { chars }) => sum + estimateTokens(chars), 0);
    const files = this.#files && `${this.#files.done}/${counted(this.#files.total, 'file')}`;
    const usd = this.#usd > 0 && `$${this.#usd.toFixed(this.#usd < 1 ? 4 : 2)}`;
    return [files, counted(this.tokens + arriving, 'token'), usd, clockTime(now - this.#since)]
      .filter(Boolean)
      .join(' · ');
  }

  #trackRole(event: SystemEvent): void {
    if (event.roleId === undefined) return;
    const role = this.roles.get(event.roleId) ?? {
      name: safeLine(event.role ?? event.roleId),
      state: 'idle',
      actions: new Map(),
      next: [],
    };
    this.roles.set(event.roleId, role);
    if (event.type === 'state' && event.chart === event.roleId) role.state = safeLine(topOf(event.state));
    if (event.type === 'action.started') {
      role.actions.set(event.key, safeLine(event.action));
      role.next = event.next.map(safeLine);
    }
    if (event.type === 'action.ended') role.actions.delete(event.key);
    if (event.type === 'turn.ended') {
      role.actions.clear();
      role.next = [];
    }
  }

  #trackCall(event: SystemEvent): void {
    if (!('key' in event)) return;
    const call = this.#calls.get(event.key);
    if (event.type === 'model.started') {
      this.#calls.set(event.key, { roleId: event.roleId, label: event.label, chars: 0 });
    }
    if (call && event.type === 'model.text') call.chars += event.text.length;
    if (call && event.type === 'model.retry') call.chars = 0;
    if (event.type === 'model.ended') {
      this.#calls.delete(event.key);
      this.tokens += event.usage.inputTokens + event.usage.outputTokens;
      this.#usd += event.usage.usd;
    }
  }

  #trackFiles({ data }: EventOf<'progress'>): void {
    const { done, total } = Object(data);
    if (typeof done === 'number' && typeof total === 'number') this.#files = { done, total };
  }

  #describe(event: SystemEvent): string | undefined {
    switch (event.type) {
      case 'model.started':
        return titleOf(event.label);
      case 'model.retry':
        return `Trying again in ${Math.ceil(event.delayMs / 1000)} s. ${event.error.message}`;
      case 'progress': {
        const { done, total } = Object(event.data);
        return done > 0 && total > 0 ? `${event.text} (${done}/${total})` : event.text;
      }
      case 'warning':
        return event.text;
      case 'role.crashed':
        return event.error.message;
      case 'wait.opened':
        return `Waits for an answer to "${event.wait.name}".`;
      default:
        return undefined;
    }
  }
}
