import type { SystemEvent, Wait } from '../../runtime/api/events.ts';
import { ID } from '../stage.ts';

const EFFECT = /\/(model|tool|step):.*/s;
/** Of the chart's step that started an action. It depends on the order of other things. */
const STEP_NUMBER = /@\d+/g;
/** As the stage makes them, or as a stored run does. */
export const ANY_ID = new RegExp(`${ID.source}|\\b[0-9a-f]{32}\\b`, 'g');

/** The action that an effect is part of. */
const actionOf = (key: string): string => key.replace(EFFECT, '');

/**
 * What each action has been given, in order. The variables of an async function cannot be read, but they follow from
 * this. How the actions were interleaved is left out, which is what lets schedules meet.
 */
export class History {
  /** Those of turns and messages. Any other text that looks like one is the user's. */
  readonly ids = new Set<string>();
  readonly #given = new Map<string, unknown[]>();
  /** By reply id. An id depends on the order of other things, and a role's third turn is always its third. */
  readonly #turnNumbers = new Map<string, string>();
  readonly #turnCounts = new Map<string, number>();
  readonly #openTurns = new Map<string, SystemEvent & { type: 'turn.queued' }>();
  /** By the id of a wait. */
  readonly #waiters = new Map<string, string>();
  /** In order, each stretch of code that may have changed the world. */
  readonly #ran: string[] = [];
  /** By chart, the events that it has taken. */
  readonly #triggers = new Map<string, string>();

  add(key: string, given: unknown): void {
    const action = this.stable(actionOf(key));
    const list = this.#given.get(action) ?? [];
    list.push(this.stable(EFFECT.exec(key)?.[0] ?? ''), given);
    this.#given.set(action, list);
  }

  /** `by` is the key of the code that waits. A confirmation has none, and holds up its whole turn. */
  opened({ id, replyId = '' }: Wait, by = replyId): void {
    this.#waiters.set(id, by);
  }

  /** Returns the key of the code that waits. */
  answered({ id, name, data }: Wait, answer: unknown): string {
    const key = this.#waiters.get(id) ?? '';
    this.add(key, [name, data, answer]);
    return key;
  }

  /** The code of this effect, or that around it, runs now. */
  ran(key: string): void {
    this.#ran.push(this.stable(key));
  }

  see(event: SystemEvent): void {
    const { type, replyId = '', roleId = '' } = event;
    if (type === 'state') this.#triggers.set(event.chart, `${this.#triggers.get(event.chart)} ${event.trigger}`);
    if (type === 'message.published') this.ids.add(event.message.id);
    if (type === 'turn.queued') {
      const count = (this.#turnCounts.get(roleId) ?? 0) + 1;
      this.#turnCounts.set(roleId, count);
      this.#turnNumbers.set(replyId, `turn ${count}`);
      this.#openTurns.set(replyId, event);
      this.ids.add(replyId);
    }
    if (type !== 'turn.ended') return;
    const asker = this.#openTurns.get(replyId)?.askedBy;
    this.#openTurns.delete(replyId);
    const isInEffect = asker && EFFECT.test(asker.key);
    // What a workflow's chart is given shows in its context.
    if (asker?.role || isInEffect) this.add(asker.key, 'reply' in event ? event.reply : event.error);
    if (isInEffect) this.ran(asker.key);
  }

  /** The turn under way and those that are queued. */
  turnsOf(roleId: string): unknown[] {
    const turns = [...this.#openTurns.values()].filter((turn) => turn.roleId === roleId);
    return turns.map(({ message, askedBy }) => [message, askedBy && this.stable(actionOf(askedBy.key))]);
  }

  /** How much the action has been given. */
  lengthOf(key: string): number {
    return this.#given.get(this.stable(key))?.length ?? 0;
  }

  summary(worldIsKnown: boolean): unknown {
    return [sorted(this.#given), worldIsKnown || this.#ran];
  }

  /** The way that each chart has come, which matters to other code that has to follow it. */
  get ways(): unknown {
    return sorted(this.#triggers).map(([chart, triggers]) => [this.stable(chart), triggers]);
  }

  stable(key: string): string {
    return key.replace(ANY_ID, (id) => this.#turnNumbers.get(id) ?? id).replace(STEP_NUMBER, '');
  }
}

const sorted = <Value>(map: ReadonlyMap<string, Value>): [string, Value][] =>
  [...map].sort(([a], [b]) => (a < b ? -1 : 1));
