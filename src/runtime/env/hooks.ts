import { UsageError } from '../api/errors.ts';
import type { Around, Hooks, HooksOption } from '../api/hooks.ts';
import { markHandled } from '../base/async.ts';
import { checkKeys } from '../base/validate.ts';

export const listHooks = (hooks: HooksOption | undefined): readonly Hooks[] => (hooks ? [hooks].flat() : []);

export function checkHooks(hooks: HooksOption | undefined): void {
  for (const set of listHooks(hooks)) {
    checkKeys(set, ['turn', 'model', 'tool', 'observe'], 'A set of hooks');
    const [name] = Object.entries(set).find(([, hook]) => hook !== undefined && typeof hook !== 'function') ?? [];
    if (name) throw new UsageError('invalid_argument', `The \`${name}\` hook is not a function.`);
  }
}

/** Calls `core` inside the hooks, the first outermost. */
export async function through<Input, Output, Info>(
  hooks: readonly Around<Input, Output, Info>[],
  input: Input,
  info: Info,
  core: (input: Input) => Promise<Output>,
): Promise<Output> {
  const [outer, ...inner] = hooks;
  if (!outer) return core(input);
  return outer(input, (given) => markHandled(through(inner, given ?? input, info, core)), info);
}
