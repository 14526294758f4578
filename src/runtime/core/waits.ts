import type { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { RolechartError, recordError, UsageError } from '../api/errors.ts';
import type { Wait } from '../api/events.ts';
import { parse, schemaFrom } from '../base/validate.ts';
import type { Private, StoredResult } from '../journal/entries.ts';
import { isApproval, isWithin } from '../replay/recorded.ts';
import type { Invocation } from './invocation.ts';
import type { Session } from './session.ts';

export interface Answer {
  readonly result: StoredResult;
  readonly cursor?: number;
}

interface OpenWait {
  readonly wait: Wait;
  /** The key of the code that waits. */
  readonly by: string | undefined;
  timer?: unknown;
  /** Those of a wait from before a resume are missing until its code has come to it again. */
  invocation?: Invocation;
  schema?: z.ZodType;
  resolve?: (answer: Answer) => void;
  pinned?: boolean;
}

/** The questions that a session's code has put to people. */
export class Waits {
  readonly #session: Session;
  readonly #open = new Map<string, OpenWait>();
  /** Answers that came before the code was back at its wait. */
  readonly #early = new Map<string, Answer>();

  constructor(session: Session) {
    const { claims, run } = session;
    this.#session = session;
    for (const wait of run?.replay.waits.values() ?? []) this.#add(wait, claims?.work.get(wait.id)?.parent);
    // Only `force` leaves any such. An approval may yet be claimed, after a new step of a hook.
    if (run?.replay.forced) claims?.whenLive(() => this.#drop(({ wait, by }) => by !== undefined && !isApproval(wait)));
  }

  list(): Wait[] {
    return [...this.#open.values()].map(({ wait }) => wait);
  }

  /** When the first of them expires. */
  get dueAt(): number {
    return this.list().reduce((first, { expiresAt = first }) => Math.min(first, expiresAt), Number.POSITIVE_INFINITY);
  }

  /** Expires one that is due by that time. */
  fireDue(by: number): void {
    const open = [...this.#open.values()].find(({ wait }) => wait.expiresAt !== undefined && wait.expiresAt <= by);
    if (open) this.#expire(open);
  }

  /** Whether running the code again would ask again, or repeat what it has done since an answer. */
  get pinned(): boolean {
    return [...this.#open.values()].some(
      ({ pinned, invocation }) => pinned || invocation?.ancestors.some(({ effect }) => effect?.partlyAnswered),
    );
  }

  /** Asks, unless the wait is open already. */
  open(
    invocation: Invocation,
    wait: Wait,
    { schema, pinned, ...hidden }: Pick<OpenWait, 'schema' | 'pinned'> & Pick<Private, 'by' | 'ofHook' | 'task'>,
  ): Promise<Answer> {
    const early = this.#early.get(wait.id);
    if (early && this.#early.delete(wait.id)) return Promise.resolve(early);
    const known = this.#open.get(wait.id);
    const open = known ?? this.#add(wait, invocation.key);
    const answered = new Promise<Answer>((resolve) => Object.assign(open, { schema, pinned, resolve, invocation }));
    const parked = invocation.park(answered, () => {
      this.#close(open);
      this.unpause(invocation);
    });
    if (!known) invocation.emit({ type: 'wait.opened', wait }, () => hidden);
    if (!invocation.ended) for (const outer of invocation.ancestors) this.#setPaused(outer, true);
    return parked;
  }

  answer(waitId: string, value: Json | undefined, answerKey?: string): void {
    const open = this.#open.get(waitId);
    if (!open) throw notWaiting(waitId);
    const { wait } = open;
    if (wait.expiresAt !== undefined && wait.expiresAt <= this.#session.env.clock.now()) {
      this.#expire(open);
      throw notWaiting(waitId);
    }
    const schema = open.schema ?? (wait.schema && schemaFrom(wait.schema));
    if (schema) parse(schema, value, `The answer to "${wait.name}"`, 'invalid_input');
    this.#close(open, { value }, answerKey);
  }

  isOpenWithin({ key }: Pick<Invocation, 'key'>): boolean {
    return [...this.#open.values()].some(({ by }) => isWithin(by, key));
  }

  /** The effects around this code are at work again, unless they wait for somebody else too. */
  unpause(invocation: Invocation): void {
    for (const outer of invocation.ancestors) {
      if (!outer.effect?.paused || outer.ended) continue;
      outer.effect.partlyAnswered = this.isOpenWithin(outer);
      this.#setPaused(outer, outer.effect.partlyAnswered);
    }
  }

  /** Closes those from before a resume that this effect or turn has ended without coming to. */
  dropUnclaimed({ key, turn, parent }: Invocation): void {
    const isOwn = ({ wait }: OpenWait): boolean => wait.replyId === turn?.replyId;
    this.#drop((open) => isOwn(open) && (!parent || isWithin(open.by, key)));
  }

  dropTurn(replyId: string): void {
    this.#drop(({ wait }) => wait.replyId === replyId);
  }

  stopTimers(): void {
    for (const open of this.#open.values()) this.#stopTimer(open);
  }

  #add(wait: Wait, by: string | undefined): OpenWait {
    const open: OpenWait = { wait, by };
    const { expiresAt } = wait;
    const { clock } = this.#session.env;
    this.#open.set(wait.id, open);
    if (expiresAt === undefined) return open;
    this.#session.whenLive(() => {
      if (this.#open.has(wait.id))
        open.timer = clock.setTimeout(() => this.#expire(open), Math.max(0, expiresAt - clock.now()));
    });
    return open;
  }

  #expire(open: OpenWait): void {
    const error = new RolechartError('timeout', `Nobody answered "${open.wait.name}" in time.`);
    this.#close(open, { error: recordError(error) });
  }

  #drop(isMeant: (open: OpenWait) => boolean): void {
    for (const open of this.#open.values()) if (!open.invocation && isMeant(open)) this.#close(open);
  }

  #close(open: OpenWait, result?: StoredResult, answerKey?: string): void {
    const { wait, invocation, resolve } = open;
    if (!this.#open.delete(wait.id)) return;
    this.#stopTimer(open);
    const origin = { runId: this.#session.run?.id, role: wait.role, replyId: wait.replyId };
    const closed = {
      type: 'wait.closed',
      waitId: wait.id,
      answered: result !== undefined && 'value' in result,
    } as const;
    const cursor = this.#session.emit(closed, invocation?.turn ?? { origin }, () => ({ result, answerKey }));
    if (result && resolve) resolve({ result, cursor });
    else if (result) this.#early.set(wait.id, { result, cursor });
  }

  #stopTimer({ timer }: OpenWait): void {
    if (timer !== undefined) this.#session.env.clock.clearTimeout(timer);
  }

  #setPaused({ effect, key, origin }: Invocation, paused: boolean): void {
    if (!effect || effect.idempotent || effect.paused === paused) return;
    effect.paused = paused;
    this.#session.recorder.note({ type: paused ? 'note.paused' : 'note.unpaused', key }, origin);
  }
}

export const notWaiting = (waitId: string): UsageError =>
  new UsageError(
    'not_found',
    `Nothing waits under the id "${waitId}". It may have been answered, cancelled or expired.`,
  );
