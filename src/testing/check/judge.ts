import { CrashError, type RunError, UsageError } from '../../runtime/api/errors.ts';
import { breachesOf } from '../invariants.ts';
import { ID, SPINNING } from '../stage.ts';
import { stateName } from '../text.ts';
import type { Finding } from './findings.ts';
import { INJECTED_CRASH } from './moves.ts';
import { eventsTakenBy } from './outside.ts';
import type { Schedule } from './schedule.ts';

/** The problems that the last move has brought out. */
export async function judge(schedule: Schedule): Promise<Finding[]> {
  const { ending, moves, stage, made } = schedule;
  const crashes = stage.events
    .slice(made.at(-1)?.eventCount)
    .flatMap((event) => (event.type === 'role.crashed' ? crash(event.error.message) : []));
  const breaches = await breachesOf(schedule.settings.invariants, () => schedule.view);
  const isStuck = !ending && moves.every(({ fault }) => fault);
  return [
    ...crashes,
    ...(ending && 'error' in ending ? failure(ending.error, schedule) : []),
    ...(isStuck ? [stuck(schedule)] : []),
    ...breaches.map(({ key, message }): Finding => ({ kind: 'invariant', identity: key, message })),
  ];
}

function crash(message: string): Finding[] {
  if (message.includes(INJECTED_CRASH)) return [];
  const spins = message.includes(SPINNING) || message.includes('Infinite loop detected');
  return [{ kind: spins ? 'loop' : 'crash', identity: message.replace(ID, '').replace(/\d+/g, ''), message }];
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

function stuck({ chart, stage, late }: Schedule): Finding {
  const snapshot = chart?.actor?.getSnapshot();
  const busy = stage.instances.filter((instance) => instance.busy);
  const places = [
    `The run waits for ever in ${stateName(snapshot?.value)}`,
    ...busy.map(({ name, chart: { actor } }) => `${name} in ${stateName(actor?.getSnapshot().value)}`),
  ].join(', with ');
  const wanted = eventsTakenBy(chart?.actor);
  const hints = [
    ...late.map((name) => `${name} awaits something that is not an effect.`),
    ...(wanted.length > 0 ? [`If a caller sends ${wanted.join(' or ')}, list that under \`events\`.`] : []),
  ];
  return { kind: 'stuck', identity: places, message: [`${places}.`, ...hints].join(' ') };
}
