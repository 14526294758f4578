import type { AnyActorRef } from 'xstate';
import { driverOf } from '../../runtime/charts/driver.ts';
import { Invocation } from '../../runtime/core/invocation.ts';
import { memoryStore } from '../../runtime/store/memory.ts';
import type { Lease, Store } from '../../runtime/store/store.ts';
import { isActive } from '../stage.ts';
import type { Move } from './moves.ts';
import { ResumeLaws } from './resume-laws.ts';
import type { Schedule } from './schedule.ts';

/** The stage's clock never gets there, so a drain lasts until its effects have ended. */
const DRAIN_MS = 2 ** 30;

const NEXT = { restart: 'another wakes the run', deploy: 'the new code is deployed' } as const;

type Reason = keyof typeof NEXT;

/** The processes that drive one schedule's run, one after the other, and the store that they share. */
export class Restarts {
  readonly store: Store | undefined;
  readonly laws: ResumeLaws;
  /** Whether the run is still with the code that `from` names. */
  isOld: boolean;
  /** Set while the process drains. */
  stopping: Reason | undefined;
  /** What the last process was followed by. */
  last: Reason | undefined;
  readonly #schedule: Schedule;
  #lease: Lease | undefined;
  /** The code that the last wake ran again, and how far it had come then. */
  #replayed: { readonly actor: AnyActorRef; readonly mark: string }[] = [];

  constructor(schedule: Schedule, isOld: boolean) {
    const { settings } = schedule;
    this.#schedule = schedule;
    this.isOld = isOld;
    this.laws = new ResumeLaws(schedule);
    if (!settings.from && !settings.faults.includes('restart')) return;
    const store = memoryStore();
    const claim: Store['claim'] = async (...given) => {
      this.#lease = await store.claim(...given);
      return this.#lease;
    };
    this.store = { ...store, claim };
  }

  get moves(): Move[] {
    const { stopping } = this;
    if (!this.store) return [];
    const isBusy = this.#schedule.stage.held.length > 0;
    const stop = (reason: Reason): Move => ({
      label: `the process stops, and ${NEXT[reason]}`,
      restarts: true,
      make: () => this.#replace(reason, false),
    });
    if (stopping) return isBusy ? [] : [stop(stopping)];
    const reasons = [this.isOld && 'deploy', this.#schedule.settings.faults.includes('restart') && 'restart'];
    return (reasons.filter(Boolean) as Reason[]).flatMap((reason) => {
      const drain = { label: `the process begins to stop${reason === 'deploy' ? ' for a deploy' : ''}` };
      const kill = { label: `the process is killed, and ${NEXT[reason]}`, make: () => this.#replace(reason, true) };
      const mark = reason === 'deploy' ? { optional: true } : { fault: 'restart' as const };
      const clean = isBusy ? { ...drain, make: () => this.#drain(reason) } : stop(reason);
      return [clean, kill].map((move) => ({ ...move, ...mark, restarts: true }));
    });
  }

  /** What a fingerprint cannot see: code that was replayed may differ from code that never stopped. */
  get summary(): unknown {
    if (!this.store) return 0;
    const marks = this.#replayed.flatMap(({ actor, mark }) => (isActive(actor) ? mark : []));
    return [this.isOld && this.#schedule.history.ways, this.stopping, this.last, marks.sort()];
  }

  async #drain(reason: Reason): Promise<void> {
    const { system, clock } = this.#schedule.stage;
    this.stopping = reason;
    void system.stop({ drainMs: DRAIN_MS });
    clock.pass();
  }

  async #replace(reason: Reason, isKill: boolean): Promise<void> {
    const schedule = this.#schedule;
    this.laws.stopped(reason === 'restart' && !this.stopping);
    // Behind its back, so that the store takes nothing more from it.
    if (isKill) await this.store?.release(this.#lease as Lease, 0);
    this.last = reason;
    this.stopping = undefined;
    if (reason === 'deploy') this.isOld = false;
    await schedule.wake();
    const { stage, history } = schedule;
    this.#replayed = stage.leaves.map((actor) => {
      const code = driverOf.get(actor);
      const key = code instanceof Invocation ? code.key : actor.id;
      return { actor, mark: `${history.stable(key)} ${history.lengthOf(key)}` };
    });
    this.laws.woken();
  }
}
