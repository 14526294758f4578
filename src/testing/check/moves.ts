import type { Json } from '../../../machines/message.ts';
import { recordError, UsageError } from '../../runtime/api/errors.ts';
import type { Wait } from '../../runtime/api/events.ts';
import { toJson } from '../../runtime/base/json.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import { CLAIM_MS } from '../../runtime/replay/claims.ts';
import { relay } from '../../runtime/xstate/internals.ts';
import { samplesOf } from '../samples.ts';
import { brief, duration, numbering } from '../text.ts';
import { effectMoves } from './effect-moves.ts';
import type { Fault } from './options.ts';
import type { Schedule } from './schedule.ts';

/** One thing that can happen next. */
export interface Move {
  /** Its line in a trace. It also finds the move again in a replay, so no two that are on offer have the same. */
  readonly label: string;
  /** What it moves on: an effect, a timer or a wait. */
  readonly ends?: unknown;
  /** Whose move it is. A sample gives each a priority. By default, its label. */
  readonly thread?: string;
  readonly fault?: Fault;
  /** It need never happen, though it is no fault. */
  readonly optional?: boolean;
  /** A cycle that needs a caller or a person to go round is theirs to end. */
  readonly byCaller?: boolean;
  readonly byTimer?: boolean;
  /** It stops the process, or starts the next. */
  readonly restarts?: boolean;
  /** It touches no world, and its action waits for nothing else. What comes of it may then stay inside that action. */
  readonly mayBeLocal?: boolean;
  make(): void | Promise<void>;
}

/** A run that has only such moves left has come to rest. */
export const isExtra = ({ fault, optional }: Move): boolean => fault !== undefined || optional === true;

export const INJECTED_CRASH = 'check() put in a crash.';

export function movesOf(schedule: Schedule): Move[] {
  const { stage, restarts, ending, session } = schedule;
  const moves = stage.effects.flatMap((held) => effectMoves(schedule, held));
  // What callers send waits until a replay is over. Its own timer only ends one that can go no further.
  if (!ending && session?.replaying) moves.push(...(moves.length === 0 ? timerMoves(schedule) : []));
  else if (!ending) moves.push(...(restarts.stopping ? [] : outsideMoves(schedule)), ...restarts.moves);
  const distinct = numbering();
  return moves.map((move) => {
    const label = distinct(move.label);
    return label === move.label ? move : { ...move, label };
  });
}

function outsideMoves(schedule: Schedule): Move[] {
  const { stage, settings, session } = schedule;
  return [
    ...(session?.waits.list() ?? []).flatMap((wait) => answerMoves(schedule, wait)),
    ...eventMoves(schedule),
    ...timerMoves(schedule),
    ...(settings.faults.length > 0 ? stage.instances : []).flatMap((instance) => turnFaults(schedule, instance)),
  ];
}

const timerMoves = ({ stage: { clock }, session }: Schedule): Move[] =>
  clock.timing.next.map((timer) => ({
    label:
      session?.replaying && timer.ms === CLAIM_MS
        ? 'the replay stalls, since the code does not ask for what the journal has'
        : `a timer of ${duration(timer.ms)} fires`,
    ends: timer,
    byTimer: true,
    make: () => clock.fire(timer),
  }));

function answerMoves(schedule: Schedule, wait: Wait): Move[] {
  const { settings, findings, history, session, stage } = schedule;
  const { id, name, role, schema } = wait;
  const isGiven = Object.hasOwn(settings.answers, name);
  if (isGiven) findings.usedOptions.add(`answers.${name}`);
  else findings.notes.add(`The answers to "${name}" were made up.`);
  const answers = isGiven ? (settings.answers[name] ?? []) : samplesOf(schema ?? {});
  return answers.map((answer) => ({
    label: `${role ? `${role}: ` : ''}a person answers ${brief(answer)} to "${name}"`,
    ends: id,
    thread: `${role} ${name}`,
    byCaller: true,
    make() {
      const key = history.answered(wait, answer);
      // The wait may be inside a step or a tool, which then goes on.
      if (stage.effects.some(({ phase, effect }) => phase === 'running' && key.startsWith(effect.key)))
        history.ran(key);
      schedule.restarts.laws.answered(wait, answer);
      try {
        session?.waits.answer(id, toJson(answer, 'An answer') as Json);
      } catch (error) {
        throw needs(`${recordError(error).message.replace(/\.?$/, '.')} It was ${brief(answer)}`, 'answers');
      }
    },
  }));
}

const needs = (problem: string, option: string): UsageError =>
  new UsageError('invalid_argument', `${problem}. List some that fit under \`${option}\`.`);

function eventMoves({ settings, chart, history, restarts }: Schedule): Move[] {
  const actor = chart?.actor;
  if (!actor) return [];
  return settings.events
    .filter((event) => actor.getSnapshot().can(event))
    .map((event) => ({
      label: `the caller sends ${Object.keys(event).length > 1 ? brief(event) : event.type}`,
      byCaller: true,
      make() {
        // The new code may read what the old ignores.
        if (restarts.isOld) history.add('the caller', event);
        relay(undefined, actor, event);
      },
    }));
}

function turnFaults({ history, settings }: Schedule, instance: RoleInstance): Move[] {
  const { turn, name } = instance;
  if (!turn) return [];
  const move = (fault: Fault, label: string, make: () => void): Move => ({
    label,
    fault,
    byCaller: fault === 'interrupt',
    make() {
      history.add(instance.id, fault);
      make();
    },
  });
  return [
    move('interrupt', `${name} is interrupted`, () => turn.interrupt(undefined)),
    move('crash', `${name} is made to crash`, () => instance.crash(new Error(INJECTED_CRASH))),
  ].filter(({ fault }) => settings.faults.includes(fault as Fault));
}
