import type { PromiseActorLogic } from 'xstate';
import { scopeOf } from '../roles/scope.ts';
import type { Scope, StepOptions } from '../runtime/api/scope.ts';
import { performStep } from '../runtime/core/effects.ts';
import { task } from '../runtime/core/invocation.ts';

/** An actor for I/O in a workflow's chart. Unlike a `fromPromise`, it is journaled, and so not run again by a resume. */
export function step<Output, Input = undefined>(
  run: (input: Input, scope: Scope) => Output | Promise<Output>,
  { idempotent = false }: StepOptions = {},
): PromiseActorLogic<Output, Input> {
  return task((invocation, input: Input, { id }) =>
    performStep(invocation, id, idempotent, (inner) => run(input, scopeOf(inner, id)), run),
  );
}
