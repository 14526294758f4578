import type { Json } from '../../../machines/message.ts';
import { ModelError, RolechartError, recordError, UsageError } from '../../runtime/api/errors.ts';
import type { Wait } from '../../runtime/api/events.ts';
import type { ModelRequest } from '../../runtime/api/model.ts';
import { toJson } from '../../runtime/base/json.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import { endOf, isErrorEvent } from '../../runtime/xstate/events.ts';
import { relay } from '../../runtime/xstate/internals.ts';
import { mayFire } from '../clock.ts';
import { madeUpRepliesTo, type PossibleReply, replyKeyOf, resolveReply } from '../replies.ts';
import { samplesOf } from '../samples.ts';
import type { Held } from '../stage.ts';
import { brief, duration, numbering } from '../text.ts';
import type { Fault } from './options.ts';
import type { Settled } from './outside.ts';
import type { Schedule } from './schedule.ts';

/** One thing that can happen next. */
export interface Move {
  /** Its line in a trace. It also finds the move again in a replay, so no two that are on offer have the same. */
  readonly label: string;
  /** What it ends: an effect, a timer or a wait. */
  readonly ends?: unknown;
  readonly fault?: Fault;
  /** A cycle that needs a caller or a person to go round is theirs to end. */
  readonly byCaller?: boolean;
  readonly byTimer?: boolean;
  /** It touches no world, and its action waits for nothing else. What comes of it may then stay inside that action. */
  readonly mayBeLocal?: boolean;
  make(): void;
}

export const INJECTED_CRASH = 'check() put in a crash.';
const INJECTED_ERROR = 'check() put in an error.';

export function movesOf(schedule: Schedule): Move[] {
  const { stage, settings } = schedule;
  const waits = schedule.session?.waits.list() ?? [];
  const moves = [
    ...stage.held.flatMap((held) => effectMoves(schedule, held)),
    ...schedule.promises.settled.flatMap(promiseMoves),
    ...waits.flatMap((wait) => answerMoves(schedule, wait)),
    ...eventMoves(schedule),
    ...mayFire([...stage.clock.timers]).map((timer) => ({
      label: `a timer of ${duration(timer.ms)} fires`,
      ends: timer,
      byTimer: true,
      make: () => stage.clock.fire(timer),
    })),
    ...(settings.faults.length > 0 ? stage.instances : []).flatMap((instance) => turnFaults(schedule, instance)),
  ];
  const distinct = numbering();
  return moves
    .filter(({ fault }: Move) => !fault || settings.faults.includes(fault))
    .map((move) => ({ ...move, label: distinct(move.label) }));
}

function effectMoves(schedule: Schedule, held: Held): Move[] {
  const { settings, history, findings } = schedule;
  const { kind, name, request, invocation } = held;
  const place = request?.label.file ? `${held.place} (${request.label.file})` : held.place;
  const subject = request
    ? `${place}: the model`
    : place === name
      ? `the step ${name}`
      : `${place}: the ${kind} ${name}`;
  const isAlone = invocation.parent?.awaited === 1 && !invocation.parent.ancestors.some(({ effect }) => effect);
  const standIn = (verb: string, given: unknown): Move => ({
    label: `${subject} ${given instanceof Error ? 'throws' : verb} ${brief(given)}`,
    ends: held,
    mayBeLocal: isAlone,
    make: () => give(schedule, held, given),
  });
  const failing: Move = {
    label: `${subject} fails`,
    ends: held,
    fault: 'error',
    make: () =>
      give(
        schedule,
        held,
        request ? new ModelError('server', INJECTED_ERROR) : new RolechartError('failed', INJECTED_ERROR),
      ),
  };
  if (request) return [...repliesTo(schedule, request, invocation).map((reply) => standIn('says', reply)), failing];
  if (!Object.hasOwn(settings.results, name)) {
    return [{ label: `${subject} runs`, ends: held, make: () => history.run(held) }, failing];
  }
  findings.usedOptions.add(`results.${name}`);
  return [...(settings.results[name] ?? []).map((result) => standIn('gives', result)), failing];
}

function promiseMoves(settled: Settled): Move[] {
  const { name, child, event, tell } = settled;
  const failure = endOf(child.id, { error: new RolechartError('failed', INJECTED_ERROR) });
  return [
    { label: `${name} ${isErrorEvent(event) ? 'rejects' : 'resolves'}`, ends: settled, make: () => tell(event) },
    { label: `${name} fails`, ends: settled, fault: 'error', make: () => tell(failure) },
  ];
}

function give({ history, stage }: Schedule, held: Held, choice: unknown): void {
  const given = held.request ? resolveReply(choice as PossibleReply, held.request) : choice;
  history.standIn(held, given);
  if (given instanceof Error) held.release(() => Promise.reject(given));
  else if (held.request) stage.answer(held, given as PossibleReply);
  else held.release(() => structuredClone(given));
}

function repliesTo(
  { settings, findings }: Schedule,
  request: ModelRequest,
  invocation: Invocation,
): readonly PossibleReply[] {
  const { label } = request;
  const key = replyKeyOf(settings.replies, label);
  if (key === undefined) findings.notes.add(`The replies of ${label.role}.${label.action} were made up.`);
  else findings.usedOptions.add(`replies.${key}`);
  const replies = key === undefined ? madeUpRepliesTo(request, invocation) : (settings.replies[key] ?? []);
  if (replies.length === 0) throw needs(`No reply can be made up for ${label.role}.${label.action}`, 'replies');
  return replies;
}

function answerMoves({ settings, findings, history, session }: Schedule, { id, name, role, schema }: Wait): Move[] {
  const isGiven = Object.hasOwn(settings.answers, name);
  if (isGiven) findings.usedOptions.add(`answers.${name}`);
  else findings.notes.add(`The answers to "${name}" were made up.`);
  const answers = isGiven ? (settings.answers[name] ?? []) : samplesOf(schema ?? {});
  return answers.map((answer) => ({
    label: `${role ? `${role}: ` : ''}a person answers ${brief(answer)} to "${name}"`,
    ends: id,
    byCaller: true,
    make() {
      history.addToAll([role, name, answer]);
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

function eventMoves({ settings, chart }: Schedule): Move[] {
  const actor = chart?.actor;
  if (!actor) return [];
  return settings.events
    .filter((event) => actor.getSnapshot().can(event))
    .map((event) => ({
      label: `the caller sends ${Object.keys(event).length > 1 ? brief(event) : event.type}`,
      byCaller: true,
      make: () => relay(undefined, actor, event),
    }));
}

function turnFaults({ history }: Schedule, instance: RoleInstance): Move[] {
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
  ];
}
