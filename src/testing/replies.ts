import { recordError, UsageError } from '../runtime/api/errors.ts';
import type { JsonSchema, Label, ModelRequest } from '../runtime/api/model.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { jsonSchemaOf } from '../runtime/base/validate.ts';
import type { Invocation } from '../runtime/core/invocation.ts';
import { samplesOf } from './samples.ts';
import type { ScriptedReply } from './scripted.ts';

/** What a model may say, or a function of the request that gives it. */
export type PossibleReply = ScriptedReply | ((request: ModelRequest) => ScriptedReply);

/** By `Role`, or by `Role.Action`, which comes first. */
export type Replies = Readonly<Record<string, readonly PossibleReply[]>>;

export const replyKeyOf = (replies: Replies, { role, action }: Label): string | undefined =>
  [`${role}.${action}`, role].find((name) => Object.hasOwn(replies, name));

/** Those of the role and of all its actions. */
export const listedFor = (replies: Replies, role: string): PossibleReply[] =>
  Object.entries(replies).flatMap(([key, list]) => (key === role || key.startsWith(`${role}.`) ? list : []));

/** Data that never fits is a mistake in the test, which would pass with nothing tested. Text may be meant not to fit. */
export function refuseUnfit(name: string, replies: readonly unknown[], error: unknown): void {
  const isData = (reply: unknown): boolean => typeof reply === 'object' && !(reply instanceof Error);
  if (replies.length === 0 || !replies.every(isData)) return;
  const problem = `None of the \`replies\` for ${name} fits its schema. ${recordError(error).message}`;
  throw new UsageError('invalid_argument', problem, { cause: error });
}

export const madeUpReplies = (role: string, schema: JsonSchema | undefined): ScriptedReply[] =>
  // As text, since a value with a field named `text` would be taken for the parts of a reply.
  schema ? samplesOf(schema).map((sample) => JSON.stringify(sample)) : [`A reply from ${role}.`];

export const resolveReply = (reply: PossibleReply, request: ModelRequest): ScriptedReply =>
  typeof reply === 'function' ? reply(request) : reply;

export function madeUpInput({ name, input }: AnyWorkflow): unknown {
  const fitting = samplesOf(jsonSchemaOf(input)).filter((sample) => input.safeParse(sample).success);
  if (fitting.length > 0) return fitting[0];
  throw new UsageError('invalid_argument', `No input can be made up for ${name}. Give it an \`input\`.`);
}

/** An action may have been asked for typed data, and leave it to its model's text to be that. */
export const madeUpRepliesTo = ({ label, schema }: ModelRequest, { turn }: Invocation): ScriptedReply[] =>
  madeUpReplies(label.role, schema ?? (turn?.output && jsonSchemaOf(turn.output)));
