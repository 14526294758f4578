import { UsageError } from '../runtime/api/errors.ts';
import type { Role } from '../runtime/api/roles.ts';
import { DEFAULT_RUN_TURNS } from '../runtime/base/budget.ts';
import { checkRole } from '../runtime/base/validate.ts';
import type { WorkflowOptions } from './workflow.ts';

/** What `debate`, `sequence` and `fanOut` all take. `name` is by default the function's. */
export type PatternOptions = Partial<
  Pick<WorkflowOptions<never, never>, 'name' | 'description' | 'version' | 'previous' | 'budget' | 'supervision'>
>;

/** A copy, so that a later change to the list cannot reach a run. */
export function checkRoles(roles: readonly Role[], owner: string, option: string): readonly Role[] {
  if (!Array.isArray(roles) || roles.length === 0) {
    throw new UsageError('invalid_argument', `${owner}() needs a list of \`${option}\`.`);
  }
  for (const role of roles) checkRole(role);
  return [...roles];
}

export function checkCount(count: number, owner: string, option: string): void {
  if (Number.isSafeInteger(count) && count >= 1) return;
  throw new UsageError('invalid_argument', `${owner}() needs a whole number, 1 or more, as \`${option}\`.`);
}

/** The default on turns is for runs that might never end, so it must not cut short one whose length is known. */
export const covering = (turns: number, defined: object): unknown =>
  Object.freeze({ ...defined, defaultTurns: turns + DEFAULT_RUN_TURNS });
