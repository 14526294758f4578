import { isGeneratorFunction } from 'node:util/types';
import { z } from 'zod';
import type { Json } from '../../machines/message.ts';
import { LONGEST_TIMEOUT_MS } from '../runtime/api/clock.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { JsonSchema, ToolSpec } from '../runtime/api/model.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Scope } from '../runtime/api/scope.ts';
import { digest } from '../runtime/base/json.ts';
import { checkKeys, jsonSchemaOf } from '../runtime/base/validate.ts';

export interface ToolOptions<Input, Context = Json | undefined> {
  /** Up to 64 letters, digits, `_` and `-`, which is what servers take. */
  readonly name: string;
  /** Tells the model when to call it. */
  readonly description?: string;
  /** The schema of an object. Without it the tool takes no arguments. */
  readonly input?: z.ZodType<Input>;
  /** The schema of the caller's `context`. A call whose context does not pass it fails, and runs nothing. */
  readonly context?: z.ZodType<Context>;
  /**
   * The model gets a string as it is, any other value as JSON, and the message of a throw. To show it images, PDFs
   * or audio, return `{ content, files }`.
   */
  run(input: Input, scope: Scope<Context>): unknown;
  /** Pauses each call, or those for which the function is true, until a person has answered `true`. */
  readonly needsApproval?: boolean | Predicate<Input, Context>;
  /** With no answer in this time, the call is not run, and the model is told so. */
  readonly approvalTimeoutMs?: number;
  /** Aborts its signal, and tells the model that the outcome is unknown. Time in `scope.wait` is not counted. */
  readonly timeoutMs?: number;
  /** Whether it is safe to run again when a crash left its outcome unknown. Default false. */
  readonly idempotent?: boolean;
}

/** Written as a method, so that tools with different inputs fit in one list. */
type Predicate<Input, Context> = { test(input: Input, scope: Scope<Context>): boolean | Promise<boolean> }['test'];

export interface Tool<Input = unknown> extends ToolOptions<Input> {
  readonly kind: 'tool';
  readonly input: z.ZodType<Input>;
  /** What the model is shown. */
  readonly spec: ToolSpec;
}

const MAX_TOOL_NAME = 64;
const NO_INPUT = z.object({});

/** Defines something that an agent's model may call. */
export function tool<Input = Record<string, never>, Context = Json | undefined>(
  options: ToolOptions<Input, Context>,
): Tool<Input> {
  return defineTool(options as unknown as ToolOptions<Input>);
}

/** `parameters` is shown to the model in place of the schema of `input`. */
export function defineTool<Input>(options: ToolOptions<Input>, parameters?: JsonSchema): Tool<Input> {
  const { name, description = '', input = NO_INPUT as z.ZodType as z.ZodType<Input>, timeoutMs } = options ?? {};
  if (typeof name !== 'string' || name === '' || toolName(name) !== name) {
    const rule = `1 to ${MAX_TOOL_NAME} letters, digits, "_" and "-"`;
    throw new UsageError('invalid_argument', `A tool needs a name of ${rule}, not ${JSON.stringify(name)}.`);
  }
  const misdefined = (problem: string): UsageError => new UsageError('invalid_argument', `The tool ${name} ${problem}`);
  // A tool may be spread into the options of another.
  const { kind: _kind, spec: _spec, ...given } = options as Tool<Input>;
  checkKeys(
    given,
    ['name', 'description', 'input', 'context', 'run', 'needsApproval', 'approvalTimeoutMs', 'timeoutMs', 'idempotent'],
    `The tool ${name}`,
  );
  if (typeof options.run !== 'function') throw misdefined('needs a `run` function.');
  if (options.context !== undefined && typeof options.context?.safeParse !== 'function')
    throw misdefined('has a `context` that is not a zod schema.');
  if (isGeneratorFunction(options.run))
    throw misdefined('cannot be a generator. Return its result, and report on the way with `scope.progress`.');
  if (timeoutMs !== undefined && !(timeoutMs > 0 && timeoutMs <= LONGEST_TIMEOUT_MS))
    throw misdefined(`has a \`timeoutMs\` that is not between 1 and ${LONGEST_TIMEOUT_MS}.`);
  const { approvalTimeoutMs = 1 } = options;
  if (!(approvalTimeoutMs > 0 && Number.isFinite(approvalTimeoutMs)))
    throw misdefined('has an `approvalTimeoutMs` that is not a number above 0.');
  const shown = parameters ?? (typeof input?.safeParseAsync === 'function' ? jsonSchemaOf(input) : undefined);
  if (shown?.type !== 'object') throw misdefined('has an `input` that is not a z.object(). Servers take no other.');
  return Object.freeze({ ...options, kind: 'tool', input, spec: { name, description, parameters: shown } });
}

/** The nearest name that servers take. Where more than spaces and dots is lost, a hash keeps names apart. */
export function toolName(name: string): string {
  const plain = name.replace(/[ .]/g, '_');
  if (plain.length <= MAX_TOOL_NAME && !/[^\w-]/.test(plain)) return plain;
  return `${plain.replace(/[^\w-]+/g, '_').slice(0, MAX_TOOL_NAME - 7)}_${digest(name).slice(0, 6)}`;
}

const Task = z.object({ request: z.string().describe('What to do, with all that is needed to do it.') });

/** Each call is answered by a new child, which knows only what the call tells it. */
export function roleTool(role: Role): Tool {
  return defineTool({
    name: toolName(role.name),
    description: role.description ?? `Asks ${role.name}, and gives the reply.`,
    input: Task,
    // The child's own effects are journaled, so asking again only finds the turn that was begun.
    idempotent: true,
    async run({ request }, { spawn }) {
      const child = spawn(role);
      try {
        const { content, data, files } = await child.ask(request);
        return files ? { content: content || JSON.stringify(data), files } : content || data;
      } finally {
        await child.stop();
      }
    },
  });
}
