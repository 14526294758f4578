import type { AnyActorLogic } from 'xstate';
import { recordError } from '../runtime/api/errors.ts';
import type { ActionScope } from '../runtime/api/scope.ts';
import { withStorableFiles } from '../runtime/base/files.ts';
import { task } from '../runtime/core/invocation.ts';
import { actionScopeOf } from './scope.ts';

/** The actor for one action of a role. `next` has the actions that the chart can go on to. */
export function actionLogic(
  action: string,
  run: (scope: ActionScope) => unknown,
  next: readonly string[],
): AnyActorLogic {
  return task(async (invocation, input) => {
    const { key, turn } = invocation;
    const ended = (error?: unknown): void =>
      void invocation.emit({
        type: 'action.ended',
        key,
        action,
        error: error === undefined ? undefined : recordError(error),
      });
    if (turn) turn.action = action;
    invocation.emit({ type: 'action.started', key, action, next });
    const forget = invocation.onEnd(ended);
    try {
      const output = await run(actionScopeOf(invocation, action, input));
      if (!invocation.ended) ended();
      return invocation.session.recorder.kind === 'durable' ? withStorableFiles(output) : output;
    } catch (error) {
      if (!invocation.ended) ended(error ?? 'It threw nothing.');
      throw error;
    } finally {
      forget();
    }
  });
}
