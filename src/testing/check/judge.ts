import { CrashError, type RunError, UsageError } from '../../runtime/api/errors.ts';
import { breachesOf } from '../invariants.ts';
import { SPINNING } from '../stage.ts';
import { stateName } from '../text.ts';
import type { Finding } from './findings.ts';
import { ANY_ID } from './history.ts';
import { INJECTED_CRASH, isExtra } from './moves.ts';
import { eventsTakenBy } from './outside.ts';
import type { Schedule } from './schedule.ts';

/** The problems that the last move has brought out. */
export async function judge(schedule: Schedule): Promise<Finding[]> {
  const { ending, findings, moves, restarts, settings } = schedule;
  // What is wrong with the old code is not in question.
  if (restarts.isOld) return [];
  if (ending && 'error' in ending && ending.stranded) return [stranded(ending.error, schedule)];
  const crashes = schedule.newEvents.flatMap((event) =>
    event.type === 'role.crashed' ? crash(event.error.message) : [],
  );
  const breaches = await breachesOf(
    settings.invariants,
    () => schedule.view,
    (name, result) => findings[result ? 'returnedTrue' : 'returnedNothing'].add(name),
  );
  return [
    ...crashes,
    ...restarts.laws.breaches,
    ...(ending && 'error' in ending ? failure(ending.error, schedule) : []),
    ...(!ending && moves.every(isExtra) ? [stuck(schedule)] : []),
    ...breaches.map(({ key, message }): Finding => ({ kind: 'invariant', identity: key, message })),
  ];
}

const withoutIds = (message: string): string => message.replace(ANY_ID, '').replace(/\d+/g, '');

const stranded = ({ message }: RunError, { restarts }: Schedule): Finding => ({
  kind: 'resume',
  identity: withoutIds(message),
  message: `A ${restarts.last} strands the run. ${message}`,
});

function crash(message: string): Finding[] {
  if (message.includes(INJECTED_CRASH)) return [];
  const spins = message.includes(SPINNING) || message.includes('Infinite loop detected');
  return [{ kind: spins ? 'loop' : 'crash', identity: withoutIds(message), message }];
}

export const loop = (roles: Iterable<string>, end: string): Finding => {
  const names = [...new Set(roles)].sort().join(', ') || "The workflow's chart";
  return { kind: 'loop', identity: names, message: `${names} can go round and round, and ${end}.` };
};

/** The roles that took the later half of the turns. */
export function busiest({ stage }: Schedule): string[] {
  const roles = stage.events.flatMap((event) => (event.type === 'turn.started' ? (event.role ?? []) : []));
  return roles.slice(Math.floor(roles.length / 2));
}

export const endOfLoop = ({ session }: Schedule): string =>
  `only the budget of ${session?.budget.turns} turns ends that`;

/** A failure is a problem only if the program is at fault. One that a model, a fault or the chart chose is an outcome. */
function failure({ cause, code, message }: RunError, schedule: Schedule): Finding[] {
  if (code === 'budget') return [loop(busiest(schedule), endOfLoop(schedule))];
  if (code === 'deadlock')
    return [{ kind: 'stuck', identity: [...new Set(message.split(/\W+/))].sort().join(), message }];
  // With no cause of its own, it is a sibling's restart, and the crash behind that is judged where it happens.
  const isCrash = cause instanceof CrashError && code === 'crash' && cause.cause !== undefined;
  return isCrash || cause instanceof UsageError ? crash(message) : [];
}

/** The state of the workflow's chart, and those of the roles that are at work. */
export function placeOf({ chart, stage }: Schedule): string {
  const busy = stage.instances.filter((instance) => instance.busy);
  return [
    stateName(chart?.actor?.getSnapshot().value),
    ...busy.map(({ name, chart: { actor } }) => `${name} in ${stateName(actor?.getSnapshot().value)}`),
  ].join(', with ');
}

function stuck(schedule: Schedule): Finding {
  const { chart, late } = schedule;
  const place = placeOf(schedule);
  const wanted = eventsTakenBy(chart?.actor);
  const hints = [
    ...late.map((name) => `${name} awaits something that is not an effect.`),
    ...(wanted.length > 0 ? [`If a caller sends ${wanted.join(' or ')}, list that under \`events\`.`] : []),
  ];
  return { kind: 'stuck', identity: place, message: [`The run waits for ever in ${place}.`, ...hints].join(' ') };
}
