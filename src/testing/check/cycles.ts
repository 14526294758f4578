import type { Finding } from './findings.ts';
import { busiest, endOfLoop, loop } from './judge.ts';
import { isExtra, type Move } from './moves.ts';
import type { Schedule } from './schedule.ts';

/** Where a schedule stood, and the move that it made from there. */
export interface Point {
  readonly shape: string;
  readonly turns: number | undefined;
  readonly moves: readonly Move[];
  readonly made: Move | undefined;
}

/** Moves that led back to the shape from which they began. Only going round again can tell whether they end. */
export interface Cycle {
  readonly labels: readonly string[];
  /** Whether it is a problem if it has no end: it needs no caller, and keeps no effect or timer waiting. */
  readonly runsAway: boolean;
  readonly hasFault: boolean;
  readonly key: string;
}

export function cycleIn(schedule: Schedule, shape: string, points: readonly Point[]): Cycle | undefined {
  // Neither a restart nor an effect that comes late can happen again and again.
  const since = points.findLastIndex(({ made }) => made?.restarts || made?.optional) + 1;
  const visits = points.slice(since).filter((point) => point.shape === shape);
  const start = visits.at(-1);
  if (!start) return undefined;
  const moves = points.slice(points.indexOf(start)).flatMap(({ made }) => made ?? []);
  const hasFault = moves.some(({ fault }) => fault);
  // An action that calls its model twice is too common to be worth a trial.
  if (visits.length === 1 && start.turns === schedule.session?.ledger.turns && !hasFault) return undefined;
  const labels = moves.map(({ label }) => label);
  const waiting = new Set(schedule.moves.map((move) => !isExtra(move) && move.ends));
  const starves = start.moves.some(({ ends, byCaller }) => ends && !byCaller && waiting.has(ends));
  const runsAway = !starves && !moves.some(({ byCaller }) => byCaller);
  const key = JSON.stringify([schedule.inputIndex, schedule.restarts.isOld, shape, labels, runsAway]);
  return { labels, runsAway, hasFault, key };
}

/** Goes round for as long as it can, with no limit on faults. Returns a loop if only the budget, or nothing, ended that. */
export async function goRound(schedule: Schedule, { labels }: Cycle): Promise<Finding | undefined> {
  const { maxMoves } = schedule.settings;
  let moves = 0;
  while (moves < maxMoves && (await schedule.make(labels[moves % labels.length] as string))) moves++;
  return loopIn(schedule, moves === maxMoves);
}

export function loopIn(schedule: Schedule, wentTheDistance: boolean): Finding | undefined {
  const { status, error } = schedule.view;
  if (error?.code === 'budget') return loop(busiest(schedule), endOfLoop(schedule));
  return status === 'running' && wentTheDistance ? loop(busiest(schedule), 'nothing ends that') : undefined;
}
