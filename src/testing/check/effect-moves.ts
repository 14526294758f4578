// An effect is two moves: it takes place, and its news arrives. One that touches no world has only the second.

import { ModelError, RolechartError, UsageError } from '../../runtime/api/errors.ts';
import type { ModelRequest } from '../../runtime/api/model.ts';
import { attachment } from '../../runtime/base/attach.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import type { Held } from '../held.ts';
import { fitsRound } from '../recorded/replies-from.ts';
import { madeUpRepliesTo, type PossibleReply, replyKeyOf, resolveReply } from '../replies.ts';
import { brief } from '../text.ts';
import { exactKeyOf } from './fingerprint.ts';
import type { Move } from './moves.ts';
import type { Schedule } from './schedule.ts';

const INJECTED_ERROR = 'check() put in an error.';

/** The moves of an effect change only with these, and most effects wait through many moves of others. */
const known = attachment<Held, { readonly state: string; readonly moves: readonly Move[] }>();

export function effectMoves(schedule: Schedule, held: Held): readonly Move[] {
  const parent = held.effect.invocation?.parent;
  const isAlone = parent?.awaited === 1 && !isInEffect(held);
  const state = `${held.phase} ${held.abandoned} ${isAlone}`;
  const before = known.get(held);
  if (before?.state === state) return before.moves;
  const moves = held.abandoned ? lateMoves(schedule, held) : liveMoves(schedule, held, isAlone);
  known.set(held, { state, moves });
  return moves;
}

/** Whether the code that waits for it is that of a step or a tool. A tool's own effect is not around itself. */
function isInEffect({ effect: { kind, invocation } }: Held): boolean {
  const effects = invocation?.ancestors.filter(({ effect }) => effect).length ?? 0;
  return effects > 1 || (kind === 'tool' && (invocation?.turn?.instance.hooks.some(({ tool }) => tool) ?? false));
}

function liveMoves(schedule: Schedule, held: Held, isAlone: boolean): Move[] {
  if (held.phase === 'running') return [];
  const { title, effect, outcome } = held;
  const thread = (isAlone && effect.invocation?.turn?.instance.id) || effect.key;
  const news = (words: string, make: () => void): Move => ({
    label: `${title} ${words}`,
    ends: held,
    thread,
    mayBeLocal: isAlone,
    make() {
      if (isInEffect(held)) schedule.history.ran(effect.key);
      make();
    },
  });
  const standIn = (verb: string, given: unknown): Move =>
    news(`${given instanceof Error ? 'throws' : verb} ${brief(given)}`, () => give(schedule, held, given));
  const failing = (words: string): Move[] => {
    if (!schedule.settings.faults.includes('error')) return [];
    const error = (): Error =>
      effect.request ? new ModelError('server', INJECTED_ERROR) : new RolechartError('failed', INJECTED_ERROR);
    return [{ ...news(words, () => give(schedule, held, error())), mayBeLocal: false, fault: 'error' }];
  };

  if (outcome) {
    const verbs = effect.kind === 'promise' ? ['resolves', 'rejects'] : ['returns', 'throws'];
    const tell = (): void => {
      schedule.history.add(effect.key, 'is told');
      held.tell();
    };
    if ('error' in outcome) return [news(`${verbs[1]} ${brief(outcome.error)}`, tell)];
    return [news(`${verbs[0]}`, tell), ...failing('fails, though it took place')];
  }
  const { request, invocation } = effect;
  const moves = request
    ? repliesTo(schedule, request, invocation as Invocation).map((reply) => standIn('says', reply))
    : resultsOf(schedule, held).map((result) =>
        typeof result === 'function'
          ? { ...running(schedule, held, result as Code), thread }
          : standIn('gives', result),
      );
  return [...moves, ...failing('fails')];
}

/** Code that does not heed its signal takes effect all the same, at any later time. */
function lateMoves(schedule: Schedule, held: Held): Move[] {
  if (held.phase !== 'waiting') return [];
  return resultsOf(schedule, held).flatMap((result) => {
    if (typeof result !== 'function') return [];
    const move = running(schedule, held, result as Code);
    return { ...move, label: `${move.label} late, though it was abandoned`, optional: true };
  });
}

type Code = (input: unknown, scope: unknown) => unknown;

function running({ history, restarts }: Schedule, held: Held, code: Code): Move {
  const { key, input, scope, code: own } = held.effect;
  return {
    label: `${held.title} runs`,
    ends: held,
    make() {
      history.ran(key);
      restarts.laws.tookPlace(held);
      // Made text at once, since its caller may go on to change it.
      const finished = (): void => history.add(key, exactKeyOf(held.outcome));
      void held.run(code === own ? own : () => code(input, scope?.())).then(finished);
    },
  };
}

function resultsOf({ settings: { results }, findings }: Schedule, { effect }: Held): readonly unknown[] {
  const name = [effect.id, effect.name].find((one) => one !== undefined && Object.hasOwn(results, one));
  if (name === undefined) return [effect.code];
  findings.usedOptions.add(`results.${name}`);
  return results[name] ?? [];
}

function give({ history, stage, settings }: Schedule, held: Held, choice: unknown): void {
  const { request, key } = held.effect;
  const given = request ? resolveReply(choice as PossibleReply, request) : choice;
  history.add(key, given);
  if (given instanceof Error) held.tell({ error: given });
  else if (request) stage.answer(held, given as PossibleReply, settings.faults.includes('interrupt'));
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
  const fitting = replies.filter((reply) => fitsRound(reply, request));
  if (replies.length > 0) return fitting.length > 0 ? fitting : replies;
  const problem = `No reply can be made up for ${label.role}.${label.action}.`;
  throw new UsageError('invalid_argument', `${problem} List some that fit under \`replies\`.`);
}
