import type { z } from 'zod';
import type { Message } from '../../../machines/message.ts';
import { readJson } from '../../model/json-reply.ts';
import { CancelledError, RolechartError, UsageError } from '../../runtime/api/errors.ts';
import { jsonSchemaOf } from '../../runtime/base/validate.ts';
import { listedFor, madeUpReplies, type PossibleReply, type Replies, refuseUnfit } from '../replies.ts';
import { type ScriptedReply, toModelReply } from '../scripted.ts';
import { brief } from '../text.ts';
import type { Outcome } from './options.ts';

export interface NamedOutcome extends Outcome {
  /** They follow the actor's id in a path's name. */
  readonly words: string;
  /** The turn that it has asked for is interrupted. */
  readonly interrupts?: boolean;
  readonly isFault?: boolean;
}

export const FAILS: NamedOutcome = {
  words: 'fails',
  error: new RolechartError('failed', 'paths() put in an error.'),
  isFault: true,
};

export const isReal = (outcome: NamedOutcome): boolean =>
  outcome.real === true || outcome.reply !== undefined || outcome.interrupts === true;

export const messageFrom = (from: string, parts: Partial<Message> = {}): Message => ({
  id: 'reply',
  from,
  cause: 'Reply',
  content: '',
  ...parts,
});

/** Those of the role and of all its actions, or else made up. */
export function repliesOf(replies: Replies, role: string, schema?: z.ZodType): readonly PossibleReply[] {
  const given = listedFor(replies, role);
  return given.length > 0 ? given : madeUpReplies(role, schema && jsonSchemaOf(schema));
}

/** The outcome in which the model says this, and the actor gives what `outputOf` makes of it. */
export function saying(
  reply: PossibleReply,
  outputOf: (said: ReturnType<typeof toModelReply>) => Outcome['output'],
): NamedOutcome {
  if (typeof reply === 'function') {
    const fix = 'List the replies themselves, or give the function as the `reply` of an outcome with an `output`.';
    throw new UsageError('invalid_argument', `paths() must know each reply before it plays. ${fix}`);
  }
  const words = `${reply instanceof Error ? 'gets' : 'says'} ${brief(reply)}`;
  try {
    return { words, reply, output: outputOf(toModelReply(reply, () => 'call')) };
  } catch (error) {
    return { words, reply, error, isFault: true };
  }
}

const callsTools = (reply: PossibleReply): boolean => Object(reply).toolCalls?.length > 0;

export function interruption(role: string, schema?: z.ZodType): NamedOutcome {
  const ending = schema
    ? { error: new CancelledError('interrupted', `${role} was interrupted.`) }
    : { output: messageFrom(role, { interrupted: true }) };
  return { words: 'is interrupted', interrupts: true, isFault: true, ...ending };
}

/** Of an actor that asks this role. A reply that calls tools ends no turn, and so is no outcome. */
export function askOutcomes(role: string, replies: readonly PossibleReply[], schema?: z.ZodType): NamedOutcome[] {
  const answers = replies
    .filter((reply) => !callsTools(reply))
    .map((reply) =>
      saying(reply, (said) =>
        messageFrom(role, { content: said.text, data: schema && (readJson(schema, said).value as never) }),
      ),
    );
  return [...answers, interruption(role, schema), FAILS];
}

export function refuseIfNoneFits(actor: string, outcomes: readonly NamedOutcome[]): void {
  const answers = outcomes.filter(({ reply }) => reply !== undefined);
  if (!answers.every(({ error }) => Object(error).code === 'invalid_output')) return;
  const replies = answers.map(({ reply }) => reply);
  refuseUnfit(actor, replies, answers[0]?.error);
}

/** Of a role's own action, which is taken to return what its model said. */
export const actionOutcomes = (replies: readonly PossibleReply[]): NamedOutcome[] => [
  ...replies.map((reply) =>
    saying(reply, ({ text }) => (text === JSON.stringify(reply) ? (reply as ScriptedReply) : text)),
  ),
  FAILS,
];
