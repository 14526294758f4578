import type { z } from 'zod';
import type { Reply } from '../../machines/protocol.ts';
import { readJson } from '../model/json-reply.ts';
import { OutputError, UsageError } from '../runtime/api/errors.ts';
import type { Role, RoleOptions } from '../runtime/api/roles.ts';
import { parseLeniently } from '../runtime/base/json-schema.ts';
import { describeIssues } from '../runtime/base/validate.ts';
import { checkVersions } from '../runtime/base/versions.ts';
import { checkModel } from '../runtime/env/env.ts';
import { checkHooks } from '../runtime/env/hooks.ts';
import { checkSupervision } from '../runtime/supervisor/policy.ts';

export const ROLE_OPTIONS = [
  'name',
  'description',
  'model',
  'context',
  'hooks',
  'supervision',
  'mailbox',
  'onInterrupt',
  'version',
  'previous',
  'migrate',
] as const;

export const misdefined = (name: string, problem: string): UsageError =>
  new UsageError('invalid_argument', `The role ${name} ${problem}`);

export function checkCauses(name: string, on: unknown): readonly string[] {
  if (on === undefined || (Array.isArray(on) && on.every((cause) => typeof cause === 'string'))) return on ?? [];
  throw misdefined(name, "has an `on` that is not a list of causes, such as ['Request'].");
}

/** Checks what every kind of role takes, and makes the definition. */
export function defineRole(
  options: RoleOptions,
  chart: Pick<Role, 'on' | 'machine' | 'stateless' | 'voice' | 'shorten'>,
): Role {
  const { name, description, model, context, hooks, supervision, mailbox, onInterrupt } = options;
  if (context !== undefined && typeof context?.safeParse !== 'function')
    throw misdefined(name, 'has a `context` that is not a zod schema.');
  checkModel(model, `The role ${name}`);
  checkHooks(hooks);
  const { version, previous, migrate } = options;
  checkVersions({ kind: 'role', name, version, previous });
  if (migrate !== undefined && typeof migrate !== 'function')
    throw misdefined(name, 'has a `migrate` that is not a function.');
  checkSupervision(supervision);
  if (mailbox && !(Number.isInteger(mailbox.limit) && mailbox.limit >= 0)) {
    throw misdefined(name, 'has a `mailbox.limit` that is not a whole number, 0 or more.');
  }
  return Object.freeze({
    kind: 'role',
    name,
    description,
    model,
    context,
    hooks,
    supervision,
    mailbox,
    onInterrupt,
    version,
    previous,
    migrate,
    conform,
    ...chart,
  });
}

/** A reply with no `data` may still have it as JSON in its text. */
function conform(reply: Reply, output: z.ZodType): Reply {
  if (reply.data === undefined)
    return { ...reply, data: readJson(output, { text: reply.content, finish: 'stop' }).raw };
  const { error } = parseLeniently(output, reply.data).result;
  if (!error) return reply;
  throw new OutputError('invalid_output', `The reply's data is not what was asked for. ${describeIssues(error)}`);
}
