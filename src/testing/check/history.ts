import type { SystemEvent } from '../../runtime/api/events.ts';
import { digest } from '../../runtime/base/json.ts';
import { type Held, ID } from '../stage.ts';
import { keyOf } from '../text.ts';

const EFFECT = /\/(model|tool|step):.*/s;
/** Of the chart's step that started an action. It depends on the order of other things. */
const STEP_NUMBER = /@\d+/g;

/** The action that an effect is part of. */
const actionOf = (key: string): string => key.replace(EFFECT, '');

/**
 * What each action has been given, in order. The variables of an async function cannot be read, but they follow from
 * this. How the actions were interleaved is left out, which is what lets schedules meet.
 */
export class History {
  readonly #given = new Map<string, unknown[]>();
  /** By reply id. An id depends on the order of other things, and a role's third turn is always its third. */
  readonly #turnNumbers = new Map<string, string>();
  readonly #turnCounts = new Map<string, number>();
  readonly #openTurns = new Map<string, SystemEvent & { type: 'turn.queued' }>();
  /** The steps and tools that really ran, in order. */
  readonly #ran: string[] = [];

  add(key: string, given: unknown): void {
    const action = this.#stable(actionOf(key));
    const list = this.#given.get(action) ?? [];
    list.push(this.#stable(EFFECT.exec(key)?.[0] ?? ''), given);
    this.#given.set(action, list);
  }

  /** For what is given to an action that is not known, and so has a place among what all were given. */
  addToAll(given: unknown): void {
    const lengths = [...this.#given].map(([action, { length }]) => `${action} ${length}`);
    this.add('', [given, digest(lengths.sort().join())]);
  }

  run(held: Held): void {
    const { key } = held.invocation;
    this.#ran.push(this.#stable(key));
    // Made text at once, since the code may go on to change what it was given.
    held.release(undefined, (outcome) => this.add(key, keyOf(outcome)));
  }

  /** A plain promise has run, and may have changed the world as a step does. */
  ran(name: string): void {
    this.#ran.push(name);
  }

  /** For an effect that does not run. If it is inside a step or a tool, that goes on, and may change the world. */
  standIn({ invocation: { key, parent } }: Held, given: unknown): void {
    if (parent?.ancestors.some(({ effect }) => effect)) this.#ran.push(this.#stable(key));
    this.add(key, given);
  }

  see(event: SystemEvent): void {
    const { replyId = '', roleId = '' } = event;
    if (event.type === 'turn.queued') {
      const count = (this.#turnCounts.get(roleId) ?? 0) + 1;
      this.#turnCounts.set(roleId, count);
      this.#turnNumbers.set(replyId, `turn ${count}`);
      this.#openTurns.set(replyId, event);
    }
    if (event.type !== 'turn.ended') return;
    const asker = this.#openTurns.get(replyId)?.askedBy;
    this.#openTurns.delete(replyId);
    // What a workflow's chart is given shows in its context.
    if (asker?.role) this.add(asker.key, 'reply' in event ? event.reply : event.error);
  }

  /** The turn under way and those that are queued. */
  turnsOf(roleId: string): unknown[] {
    const turns = [...this.#openTurns.values()].filter((turn) => turn.roleId === roleId);
    return turns.map(({ message, askedBy }) => [message, askedBy && this.#stable(actionOf(askedBy.key))]);
  }

  summary(worldIsKnown: boolean): unknown {
    return [[...this.#given].sort(([a], [b]) => (a < b ? -1 : 1)), worldIsKnown || this.#ran];
  }

  #stable(key: string): string {
    return key.replace(ID, (id) => this.#turnNumbers.get(id) ?? id).replace(STEP_NUMBER, '');
  }
}
