import { CancelledError, recordError } from '../api/errors.ts';
import type { Origin, TurnOutcome } from '../api/events.ts';
import type { Invocation } from '../core/invocation.ts';
import type { PastTurn, ReplayState } from '../journal/replay-state.ts';
import { isWithin } from '../replay/recorded.ts';
import type { ActiveRun } from './active-run.ts';

export interface OpenTurn extends PastTurn {
  readonly origin: Origin & { readonly roleId: string };
}

export const openTurns = ({ roles }: ReplayState): OpenTurn[] =>
  [...roles].flatMap(([roleId, { open }]) =>
    [...open.values()].map((turn) => {
      const origin = { role: roleId.replace(/^.*\/(.*)#\d+$/, '$1'), roleId, replyId: turn.replyId };
      return { ...turn, origin };
    }),
  );

const keyOf = ({ origin, replyId }: OpenTurn): string => `${origin.roleId}/${replyId}`;

/** Whether the code of that key has asked for the turn, or spawned its role. */
export const isBegunBy = ({ askedBy, origin }: OpenTurn, key: string): boolean =>
  isWithin(askedBy?.key, key) || isWithin(origin.roleId, key);

/** Those that pass the test and all that they have begun, the innermost first. */
export function withDescendants(open: readonly OpenTurn[], test: (turn: OpenTurn) => boolean): OpenTurn[] {
  const found = new Set(open.filter(test));
  for (const turn of found) for (const other of open) if (isBegunBy(other, keyOf(turn))) found.add(other);
  return [...found].reverse();
}

/** Ends the stored turns that this effect or turn had begun before a resume, and has now ended without coming to. */
export function dropOrphans(run: ActiveRun, { key, turn: own }: Invocation, open: Set<OpenTurn>): void {
  const { session } = run;
  const error = new CancelledError('cancelled', 'The code that asked has ended.');
  const outcome: TurnOutcome = { status: 'cancelled', error: recordError(error) };
  for (const turn of withDescendants([...open], (one) => one.replyId !== own?.replyId && isBegunBy(one, key))) {
    const { replyId, started, askedBy } = turn;
    const origin = { ...turn.origin, runId: run.id };
    const instance = [...run.roles].find(({ id }) => id === origin.roleId);
    open.delete(turn);
    // A child that was told something lives until its spawner's turn ends.
    if (instance && askedBy) instance.findTurn(replyId)?.abort(error);
    if (!run.dormant.delete(replyId)) continue;
    session.waits.dropTurn(replyId);
    if (started) session.recorder.note({ type: 'note.reset', chart: origin.roleId }, origin);
    session.emit({ type: 'turn.ended', ...outcome }, { origin });
  }
}
