import { nodesOf } from '../../roles/machines.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import { isTask } from '../../runtime/charts/driver.ts';
import { actorName } from '../../runtime/xstate/describe.ts';
import { isMadeByXState } from '../../runtime/xstate/events.ts';
import { childrenOf, isMachine, isReducerLogic, makingOf } from '../../runtime/xstate/internals.ts';
import { outputAskedBy, roleAskedBy } from '../../workflows/ask.ts';
import { madeUpReplies, replyKeyOf } from '../replies.ts';
import { builtinOutcomes } from './builtin.ts';
import { actionOutcomes, askOutcomes, FAILS, isReal, type NamedOutcome, repliesOf } from './outcomes.ts';
import type { GraphNode } from './simulate.ts';
import type { Subject } from './subject.ts';

/** An actor that nothing is known about may never end, so it ends only in the ways that its chart listens for. */
export const UNKNOWN: readonly NamedOutcome[] = [{ words: 'is done' }, FAILS];

/** How an actor can end. `src` is its name in `setup`. */
export function outcomesOf(
  subject: Subject,
  { id, src, logic }: { id: string; src: unknown; logic: unknown },
): readonly NamedOutcome[] {
  const { role, settings } = subject;
  const name = typeof src === 'string' && !isMadeByXState(src) ? src : id;
  const key = [id, name].find((one) => Object.hasOwn(settings.outcomes, one));
  if (key !== undefined) {
    const given = Object.entries(settings.outcomes[key] ?? {}).map(([words, outcome]) => ({
      ...outcome,
      words,
      isFault: 'error' in outcome,
    }));
    return given.some(({ words }) => words === FAILS.words) || isMachine(logic) ? given : [...given, FAILS];
  }
  const asked = roleAskedBy(logic);
  const schema = outputAskedBy(logic);
  if (asked) return askOutcomes(asked.name, repliesOf(settings.replies, asked.name, schema), schema);
  const builtin = builtinOutcomes(subject, name);
  if (builtin) return builtin;
  if (!role || !isTask(logic)) return UNKNOWN;
  const replyKey = replyKeyOf(settings.replies, { role: role.name, action: name });
  if (replyKey !== undefined) return actionOutcomes(settings.replies[replyKey] ?? []);
  return [{ words: 'is done', real: true, output: madeUpReplies(role.name, undefined)[0] }, FAILS];
}

/** The names of the actors that the chart starts at these spots, and that are only ever stood in for. */
export function neverRun(subject: Subject, spots: readonly GraphNode[]): string[] {
  const children = new Set(spots.flatMap(({ snapshot }) => childrenOf(snapshot)).filter(Boolean));
  const names = [...children].flatMap((child) => {
    const { id } = child;
    const { src, logic } = makingOf(child);
    const isInline = typeof src !== 'string' || isMadeByXState(src);
    const runs =
      isReducerLogic(logic) || (isInline && !isTask(logic)) || outcomesOf(subject, { id, src, logic }).some(isReal);
    return runs ? [] : actorName(id, src);
  });
  return [...new Set(names)];
}

/** A name that is misspelt would leave its actor with no outcome, and say nothing. */
export function checkOutcomeNames({ machine, settings }: Subject): void {
  const ids = nodesOf(machine.root).flatMap(({ invoke }) => invoke.map(({ id }) => id));
  const known = new Set([...Object.keys(machine.implementations.actors), ...ids]);
  const stranger = Object.keys(settings.outcomes).find((name) => !known.has(name));
  if (stranger === undefined) return;
  const names = [...known].join(', ');
  throw new UsageError('invalid_argument', `\`outcomes\` names "${stranger}", but the chart's actors are: ${names}.`);
}
