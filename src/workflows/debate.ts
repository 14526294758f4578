import { z } from 'zod';
import type { AttachmentInput, TypedMessage } from '../../machines/message.ts';
import { type DebateOutput, type DebateTurn, debateMachine, type Verdict } from '../../machines/workflows/debate.ts';
import { clipped } from '../roles/agent/lines.ts';
import { askRole } from '../roles/scope.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import { checkKeys } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';
import { convene } from './convene.ts';
import { filesSchema } from './message-input.ts';
import { checkCount, checkRoles, covering, type PatternOptions } from './pattern.ts';
import { COMMON_OPTIONS, workflow } from './workflow.ts';

export interface DebateOptions extends PatternOptions {
  /** In each round they speak once, in this order. */
  readonly debaters: readonly Role[];
  /** Hears them, and after each round answers `{ finished, answer }`. */
  readonly moderator: Role;
  /** Default 3. */
  readonly maxRounds?: number;
}

const HUB = 'floor';
const REMINDER_TOKENS = 100;

export const VerdictSchema = z
  .object({
    answer: z.string().nullish().describe('The best answer to the topic so far, in a sentence or two.'),
    finished: z.boolean().describe('True if the question is settled, and false if it needs another round.'),
  })
  .refine(({ finished, answer }) => !finished || answer?.trim(), {
    path: ['answer'],
    error: 'a finished debate needs an answer',
  })
  // A model is asked for it every time, since the last round may come first.
  .meta({ required: ['answer', 'finished'] });

// Each call repeats the topic. Without it, a small model takes the last speech for its task, and repeats that.
const callToSpeak = ({ topic, round, maxRounds, index }: DebateTurn): string =>
  `Round ${round} of ${maxRounds}. ${
    round === 1 && index === 0 ? 'Open the debate.' : 'It is your turn. Check the reasons that were given.'
  } Give your own reasons, and then your answer to the topic: ${clipped(topic, REMINDER_TOKENS)}`;

const callToJudge = ({ round, maxRounds }: DebateTurn): string =>
  `Round ${round} of ${maxRounds} is over. Give the best answer to the topic so far, and say whether the debate is finished.`;

/** Debaters speak in a hub, round after round, until the moderator ends it or the rounds run out. */
export function debate(
  options: DebateOptions,
): Workflow<{ topic: string; files?: readonly AttachmentInput[] }, DebateOutput, never> {
  checkKeys(options, [...COMMON_OPTIONS, 'debaters', 'moderator', 'maxRounds'], 'debate()');
  const { name = 'debate', description, moderator, maxRounds = 3, budget, supervision } = options;
  const { version, previous } = options;
  const debaters = checkRoles(options.debaters, 'debate', 'debaters');
  checkCount(maxRounds, 'debate', 'maxRounds');
  if (moderator?.kind !== 'role') throw new UsageError('invalid_argument', 'debate() needs a role as `moderator`.');
  const everyone = [...debaters, moderator];
  if (new Set(everyone).size < everyone.length) {
    throw new UsageError('conflict', 'debate() needs a role of its own for each debater and for the moderator.');
  }

  const request = (content: string, { topic, round, maxRounds }: DebateTurn) => ({
    content,
    data: { topic, round, maxRounds },
  });
  const actors = {
    announce: convene(HUB),
    speak: task((invocation, turn: DebateTurn) =>
      askRole(invocation, debaters[turn.index] as Role, request(callToSpeak(turn), turn), {}),
    ),
    judge: task(async (invocation, turn: DebateTurn) => {
      const asked = { output: VerdictSchema, hubs: [] };
      return (await askRole(invocation, moderator, request(callToJudge(turn), turn), asked)) as TypedMessage<Verdict>;
    }),
  };
  const input = z
    .object({ topic: z.string().trim().min(1, 'a debate needs a topic'), files: filesSchema })
    .transform((given) => ({ ...given, maxRounds, debaters: debaters.length }));
  const defined = workflow({
    name,
    description,
    supervision,
    version,
    previous,
    input,
    machine: debateMachine.provide({ actors }),
    hubs: { [HUB]: everyone },
    budget,
  });
  return covering(maxRounds * everyone.length, defined) as ReturnType<typeof debate>;
}
