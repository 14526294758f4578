import type { Finding } from './findings.ts';
import { placeOf } from './judge.ts';
import { isExtra } from './moves.ts';
import { eventsTakenBy } from './outside.ts';
import type { Route } from './problems.ts';
import type { Schedule } from './schedule.ts';

/** A run that only a caller or a person can move on. */
interface Waiting extends Route {
  readonly place: string;
  readonly offers: readonly string[];
  /** Nothing is on offer that was not in the state before, so all are ways out, such as to withdraw. */
  readonly onlyWaysOut: boolean;
}

/** A state of the run. Its edges are the moves that are no fault. */
export class Node {
  readonly before: Node[] = [];
  /** `unknown` if the search did not go on from here. */
  end: 'done' | 'failed' | 'unknown' | undefined;
  /** How many of its moves are yet to be followed. */
  unexplored = 0;
  leadsToRunning = false;
  waiting: Waiting | undefined;

  link(from: Node | undefined): void {
    if (!from) return;
    this.before.push(from);
    if (this.end !== 'done' && this.end !== 'failed') from.leadsToRunning = true;
  }
}

/** `earlier` has the labels of the moves that were on offer when the run's charts last stood elsewhere. */
export function waitingOf(schedule: Schedule, earlier: () => readonly string[]): Waiting | undefined {
  const { moves, chart, settings, inputIndex, restarts } = schedule;
  const own = moves.filter((move) => !isExtra(move));
  if (restarts.isOld || own.length === 0 || !own.every(({ byCaller }) => byCaller)) return undefined;
  const isListed = (type: string): boolean => settings.events.some((event) => event.type === type);
  const onlyWaysOut =
    own.every(({ label, ends }) => !ends && earlier().includes(label)) && eventsTakenBy(chart?.actor).every(isListed);
  const offers = own.map(({ label }) => label);
  return { inputIndex, labels: schedule.labels, place: placeOf(schedule), offers, onlyWaysOut };
}

/** Those from which one of `ends` can be reached. */
function leadingTo(ends: readonly Node[]): Set<Node> {
  const found = new Set(ends);
  for (const { before } of found) for (const node of before) found.add(node);
  return found;
}

/** The states in which the run waits on, though the work can no longer be done. What is not certainly wrong is a note. */
export function deadEnds(nodes: readonly Node[], notes: Set<string>): (Finding & Route)[] {
  const hopeful = leadingTo(nodes.filter(({ end, unexplored }) => end === 'done' || unexplored > 0));
  const unsure = leadingTo(nodes.filter(({ end }) => end === 'unknown'));
  const problems = new Map<string, Finding & Route>();
  const remarks = new Map<string, string>();
  for (const node of nodes) {
    if (!node.waiting) continue;
    const { place, offers, onlyWaysOut, inputIndex, labels } = node.waiting;
    const left = `All that can happen is that ${offers.join(', or ')}.`;
    if (hopeful.has(node)) {
      const fix = 'If that is no success, tag its final state `failure`.';
      if (onlyWaysOut && !node.leadsToRunning && node.unexplored === 0)
        remarks.set(place, `The run can wait in ${place} with no way on. ${left} ${fix}`);
    } else if (!onlyWaysOut || unsure.has(node)) {
      remarks.set(place, `The run can wait in ${place}, from where no schedule got the work done. ${left}`);
    } else if (labels.length < (problems.get(place)?.labels.length ?? Number.POSITIVE_INFINITY)) {
      const message = `The run waits in ${place}, where the work can no longer be done. ${left}`;
      problems.set(place, { kind: 'stuck', identity: place, message, inputIndex, labels });
    }
  }
  for (const [place, remark] of remarks) if (!problems.has(place)) notes.add(remark);
  return [...problems.values()];
}
