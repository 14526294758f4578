// All that lies outside the runtime: what was done and paid for, and the person who answers. It never reads a journal.
// Each effect and question has a path, which is the ids of the parts around it.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

export const isWithin = (path, outer) => `${path}/`.startsWith(`${outer}/`);

export class World {
  /** By path, the last time that each was begun. One that is `stored` had ended when the system came to rest. */
  effects = new Map();
  /** By path: what was last shown, the answers that were sent, and the last that the runtime acknowledged. */
  questions = new Map();
  pending = new Set();
  /** Asks that have no reply yet. A step or a tool that has one is under way, even if the child waits for a person. */
  asks = new Set();
  /** Paths under which work may stay undone: in doubt, timed out, or forbidden. */
  waived = new Set();
  /** The ids of the parts that any process has come to. */
  reached = new Set();
  rerunnable = [];
  problems = [];
  log = [];
  begun = 0;
  #cutShort = [];

  constructor(roll) {
    this.roll = roll;
  }

  problem(kind, text) {
    this.problems.push({ kind, text });
    this.log.push(`WRONG: ${text}`);
  }

  /** Resolves, when the schedule says so, with a receipt that no other call has. */
  effect(path, { once, hangs, key, signal }) {
    const before = this.effects.get(path);
    const isInstant = !hangs && this.roll.chance(0.25);
    this.log.push(`  ${path} begins${isInstant ? ' and ends' : ''}`);
    if (before && (once || !before.mayRepeat)) this.problem('repeated', `${path} was done twice`);
    const effect = { path, hangs, receipt: `${path}#${++this.begun}`, keys: [...(before?.keys ?? []), key] };
    // An idempotent step that was under way has to run again before anybody can tell whether its code still fits.
    if (!once && key) this.rerunnable.push(effect);
    this.effects.set(path, effect);
    return new Promise((resolve, reject) => {
      effect.end = () => {
        this.pending.delete(effect);
        effect.ended = true;
        resolve(effect.receipt);
      };
      signal.addEventListener('abort', () => this.pending.delete(effect) && reject(signal.reason));
      if (isInstant) effect.end();
      else this.pending.add(effect);
    });
  }

  async lag() {
    for (let ticks = this.roll.int(0, 4); ticks > 0; ticks--) await setImmediate();
  }

  atRest() {
    for (const effect of this.effects.values()) effect.stored ||= effect.ended && !effect.mayRepeat;
  }

  /** The process goes. If it is in the middle of a write, anything that was not stored before may be in doubt. */
  cut({ midWrite = false } = {}) {
    const open = [...this.effects.values()].filter(({ stored, mayRepeat }) => !stored && !mayRepeat);
    const stored = new Set([...this.effects.values()].flatMap((effect) => (effect.stored ? [effect.path] : [])));
    const busy = [...this.asks, ...open.map(({ path }) => path)];
    for (const effect of open) effect.mayRepeat = true;
    this.#cutShort.push((path) => (midWrite ? !stored.has(path) : busy.some((inner) => isWithin(inner, path))));
    this.asks.clear();
  }

  doubt(path) {
    if (!this.waived.has(path) && !this.#cutShort.some((wasCutShort) => wasCutShort(path))) {
      this.problem('needless doubt', `${path} is in doubt, and nothing had cut it short`);
    }
    this.waived.add(path);
  }

  show({ id, data }) {
    const { path } = data.arguments ?? data;
    const question = this.questions.get(path) ?? { path, sent: [] };
    this.questions.set(path, Object.assign(question, { waitId: id, data }));
    return question;
  }

  heard(path) {
    Object.assign(this.questions.get(path) ?? {}, { heard: true });
  }

  /** What was ever put to the person may be done only as they approved it. */
  checkApproval(path, data) {
    const { sent, acknowledged } = this.questions.get(path) ?? {};
    if (!sent) return;
    if (acknowledged?.approved === false) this.problem('refusal ignored', `${path} was refused, and done`);
    else if (!sent.some(({ approved, shown }) => approved && isDeepStrictEqual(shown, data))) {
      this.problem('answer misapplied', `nobody approved ${JSON.stringify(data)}`);
    }
  }
}
