import type { z } from 'zod';
import { UsageError, type UsageErrorCode } from '../api/errors.ts';
import type { Role, RoleOptions } from '../api/roles.ts';

export { jsonSchemaOf, schemaFrom } from './json-schema.ts';

/** One line that names each field at fault. */
export function describeIssues(error: z.ZodError): string {
  const shown = error.issues.slice(0, 10);
  return shown.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('; ');
}

export function parse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
  code: UsageErrorCode = 'invalid_argument',
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new UsageError(code, `${what} is not valid. ${describeIssues(result.error)}`);
}

/** The caller's context, as a role or a tool has declared it. */
export const contextFor = ({ name, context }: Pick<RoleOptions, 'name' | 'context'>, given: unknown): unknown =>
  context ? parse(context, given, `The context for ${name}`, 'invalid_input') : given;

/** Code that is run with no type check must not lose a guard or a limit to a misspelt option. */
export function checkKeys<Options extends object>(
  options: Options,
  known: readonly NoInfer<keyof Options & string>[],
  what: string,
): void {
  const refuse = (problem: string): never => {
    throw new UsageError('invalid_argument', `${what} ${problem}. It takes: ${known.join(', ')}.`);
  };
  if (typeof options !== 'object' || options === null || Array.isArray(options)) refuse('needs an object');
  for (const key in options) if (!known.includes(key)) refuse(`does not take \`${key}\``);
}

const MAX_NAME_LENGTH = 100;

/** Names go into paths, prompts and logs. */
export function checkName(name: unknown, what: string): asserts name is string {
  if (typeof name === 'string' && name.trim() !== '' && name.length <= MAX_NAME_LENGTH && !/[\p{Cc}/]/u.test(name))
    return;
  const rule = `1 to ${MAX_NAME_LENGTH} characters, with no "/" and no line break`;
  throw new UsageError(
    'invalid_argument',
    `${what} needs a name of ${rule}, not ${JSON.stringify(name)?.slice(0, 120)}.`,
  );
}

export function checkRole(role: Role): void {
  if (role?.kind !== 'role') throw new UsageError('invalid_argument', 'Expected a role, as role() or agent() makes.');
}
