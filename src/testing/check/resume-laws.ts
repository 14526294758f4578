import { isDeepStrictEqual } from 'node:util';
import type { SystemEvent, Wait } from '../../runtime/api/events.ts';
import type { Held } from '../held.ts';
import { brief } from '../text.ts';
import type { Finding } from './findings.ts';
import type { Schedule } from './schedule.ts';

/** The invocation that the journal knows it by. A tool with a timeout runs one further in. */
const ownOf = ({ effect }: Held) => effect.invocation?.ancestors.find((one) => one.effect);

const keyOf = (held: Held): string => ownOf(held)?.key ?? held.effect.key;

const capitalized = (text: string): string => text.replace(/^the/, 'The');

/** False also where the schema cannot tell, since it waits for something or gives another value each time. */
function differsFrom(shown: unknown, { effect: { schema, input } }: Held): boolean {
  try {
    const parsed = schema?.parse(shown);
    return isDeepStrictEqual(parsed, schema?.parse(shown)) && !isDeepStrictEqual(parsed, input);
  } catch {
    return false;
  }
}

/** Holds a woken run to laws 12 to 14, by what was seen to happen and not by what the journal says. */
export class ResumeLaws {
  /** Those that the last move has broken. */
  breaches: Finding[] = [];
  readonly #schedule: Schedule;
  readonly #finished = new Set<string>();
  readonly #tookPlace = new Map<string, Held>();
  /** The keys of all that must not start again. */
  readonly #spent = new Set<string>();
  readonly #answers = new Map<string, { readonly wait: Wait; readonly answer: unknown }>();
  /** The key of each call of a tool, by its turn and its id. */
  readonly #calls = new Map<string, string>();
  /** By that key, until the tool is let through. */
  readonly #approvals = new Map<string, Wait>();
  /** What was under way at the stop, if the woken run must stand just there. */
  #underWay: string[] | undefined;
  #eventCount = 0;
  #hasStopped = false;

  constructor(schedule: Schedule) {
    this.#schedule = schedule;
  }

  see(event: SystemEvent): void {
    if (/^(model|tool|step)\.ended$/.test(event.type) && 'key' in event && !('error' in event && event.error))
      this.#finished.add(event.key);
    if (event.type === 'tool.started') this.#calls.set(`${event.replyId} ${event.call.id}`, event.key);
    if (event.type !== 'wait.opened') return;
    const { id, name, data, replyId, callId } = event.wait;
    const call = this.#calls.get(`${replyId} ${callId}`);
    if (call) this.#approvals.set(call, event.wait);
    const before = this.#answers.get(id);
    this.#answers.delete(id);
    if (before && isDeepStrictEqual(before.wait.data, data))
      this.#broken(`A person is asked "${name}" again, though they have answered it.`);
  }

  answered(wait: Wait, answer: unknown): void {
    this.#answers.set(wait.id, { wait, answer });
  }

  tookPlace(held: Held): void {
    this.#tookPlace.set(keyOf(held), held);
  }

  /** With `exactly`, the same code will wake the run, and nothing was kept from starting. */
  stopped(exactly: boolean): void {
    const { stage, settings } = this.#schedule;
    for (const key of this.#finished) this.#spent.add(key);
    for (const [key, held] of this.#tookPlace) {
      // The code before a wait does run again, as the manual says.
      const { idempotent, paused } = ownOf(held)?.effect ?? {};
      const counts = held.effect.kind === 'promise' ? settings.faults.includes('restart') : !idempotent && !paused;
      if (counts) this.#spent.add(key);
    }
    this.#tookPlace.clear();
    this.#underWay = exactly ? stage.effects.flatMap((held) => (held.abandoned ? [] : held.title)) : undefined;
    this.#eventCount = stage.events.length;
    this.#hasStopped = true;
  }

  woken(): void {
    const { stage } = this.#schedule;
    const events = stage.events.slice(this.#eventCount);
    const left = this.#underWay;
    // An effect that is in doubt fails, and that may lead anywhere.
    if (!left || events.some((event) => 'error' in event && event.error?.code === 'in_doubt')) return;
    for (const held of stage.held) {
      const place = left.indexOf(held.title);
      if (place >= 0) left.splice(place, 1);
      else if (!this.#spent.has(keyOf(held)))
        this.#broken(`${capitalized(held.title)} starts when the run is woken, though it was not under way before.`);
    }
  }

  /** Call it after each move. */
  look(): void {
    if (!this.#hasStopped) return;
    for (const held of this.#schedule.stage.held) {
      if (held.phase !== 'waiting') continue;
      const title = capitalized(held.title);
      if (this.#spent.delete(keyOf(held))) {
        const fix = held.effect.kind === 'promise' ? ' A `fromPromise` is not journaled: make it a `step`.' : '';
        this.#broken(`${title} had taken place, and starts again when the run is woken.${fix}`);
      }
      const approval = this.#approvals.get(keyOf(held));
      if (!approval || held.effect.kind !== 'tool') continue;
      this.#approvals.delete(keyOf(held));
      const answer = this.#answers.get(approval.id)?.answer;
      const shown = Object(approval.data).arguments;
      if (answer !== true && Object(answer).approved !== true)
        this.#broken(`${title} runs, though nobody approved it.`);
      else if (differsFrom(shown, held))
        this.#broken(`${title} runs with ${brief(held.effect.input)}, though ${brief(shown)} was approved.`);
    }
  }

  #broken(message: string): void {
    if (this.#hasStopped) this.breaches.push({ kind: 'resume', identity: message, message });
  }
}
