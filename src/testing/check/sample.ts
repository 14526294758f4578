// Probabilistic concurrency testing (Burckhardt et al., 2010): whoever has the highest of random priorities moves, and
// at a few random points the one who has just moved drops to the lowest. A bug that needs d orderings among n threads
// and k moves shows in at least one sample of n·k^(d-1), where a uniform choice would almost never keep one waiting.

import { hash } from 'node:crypto';
import type { Finding } from './findings.ts';
import { isExtra, type Move } from './moves.ts';
import { Schedule, type Subject } from './schedule.ts';
import type { Tally } from './tally.ts';

const MAX_CHANGES = 2;
/** A sample may go on for this long, or for four times the longest schedule so far. */
const MIN_MOVES = 100;

/** Numbers from 0 up to 1, the same for the same text. */
function randomFrom(seed: string): () => number {
  let count = 0;
  return () => hash('md5', `${seed} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
}

/** Plays one random schedule. */
export function sample(subject: Subject, tally: Tally): Promise<void> {
  const { seed, maxFaults, maxMoves } = subject.settings;
  const number = tally.sampled++;
  const random = randomFrom(`${seed} ${number}`);
  const below = (limit: number): number => Math.floor(random() * limit);
  const oneOf = (moves: readonly Move[]): Move | undefined => moves[below(moves.length)];
  const length = tally.longest;
  const points = (count: number): number[] => Array.from({ length: count }, () => below(length));
  const [changes, faults, deployAt] = [points(number % (MAX_CHANGES + 1)), points(below(maxFaults + 1)), below(length)];
  const priorities = new Map<string, number>();
  const priorityOf = ({ label, thread = label }: Move): number =>
    priorities.get(thread) ?? (priorities.set(thread, random()).get(thread) as number);

  const choose = ({ moves, made: { length: step }, faults: putIn }: Schedule): Move | undefined => {
    const deploy = step >= deployAt && oneOf(moves.filter(({ restarts, optional }) => restarts && optional));
    const isFaultDue = faults.filter((point) => point <= step).length > putIn.length;
    const fault = isFaultDue && oneOf(moves.filter((move) => move.fault));
    if (deploy || fault) return deploy || fault || undefined;
    const plain = moves.filter((move) => !move.fault && !(move.restarts && move.optional));
    // Or a heartbeat with the highest priority would be all that ever happens.
    if (step > 2 * length) return oneOf(plain);
    const highest = Math.max(...plain.map(priorityOf));
    const move = oneOf(plain.filter((one) => priorityOf(one) === highest));
    if (move && changes.includes(step)) priorities.set(move.thread ?? move.label, -step - 1);
    return move;
  };

  return new Schedule(subject, below(subject.starts.length), tally.findings).play(async (schedule) => {
    // Only the search can tell a loop from a cycle that somebody is free to leave.
    const counts = ({ kind }: Finding): boolean => kind !== 'loop';
    let hasEnded = false;
    while (schedule.made.length < Math.min(maxMoves, Math.max(MIN_MOVES, 4 * length))) {
      await tally.look(schedule, counts);
      if (!hasEnded && schedule.moves.every(isExtra)) {
        hasEnded = true;
        tally.end(schedule);
      }
      const move = choose(schedule);
      if (!move) return;
      await schedule.make(move.label);
    }
  });
}
