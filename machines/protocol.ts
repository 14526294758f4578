import { fromPromise, type PromiseActorLogic } from 'xstate';
import type { AttachmentInput, Message } from './message.ts';

/**
 * What the runtime sends to a role's chart. `TURN` comes only in a state tagged `idle`, and the turn ends when the
 * chart is idle again. `ABORT` comes at any time in a turn, and a chart that is not idle after it has crashed.
 */
export type RoleEvent = { type: 'TURN'; message: Message; replyId: string } | { type: 'ABORT' };

export interface Reply {
  content: string;
  data?: unknown;
  files?: readonly AttachmentInput[];
  /** Makes the reply private to the roles with these names. */
  to?: string | readonly string[];
  /** Ends the team's run with this reply. */
  finish?: boolean;
  /** By default, the action that ran last. */
  cause?: string;
  capped?: Message['capped'];
}

/** An action that returns nothing publishes nothing. */
export type ActionResult = string | Reply | undefined;

/** An error as a chart may rely on it: after a resume it has been through JSON. */
export interface Failure {
  code: string;
  message: string;
}

/** Declares an actor that is provided by name when the chart is run. */
export function stub<Output = ActionResult, Input = undefined>(): PromiseActorLogic<Output, Input> {
  return fromPromise<Output, Input>(async ({ self }) => {
    throw new Error(`Nothing provides the actor "${(self as { src?: unknown }).src}". Add it to the role's actions.`);
  });
}

/**
 * Declares the actions that end a turn. With no params, `reply` takes the `output` of the event and `fail` its `error`.
 * Either takes effect when the chart is idle again.
 */
export const turnActions = {
  reply: (_: unknown, _reply?: ActionResult): void => {},
  fail: (_: unknown, _error?: unknown): void => {},
};
