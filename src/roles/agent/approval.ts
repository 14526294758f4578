import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { isOurs, RolechartError } from '../../runtime/api/errors.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { printed } from '../../runtime/base/json.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { isApproval } from '../../runtime/replay/recorded.ts';
import { recordedWait, waitFor } from '../../runtime/scope/wait.ts';
import { scopeOf, withContext } from '../scope.ts';
import type { Tool } from '../tool.ts';

const Answer = z.union([z.boolean(), z.object({ approved: z.boolean(), reason: z.string().optional() })], {
  error: 'expected true, false or { approved, reason }',
});

const isRefusal = (answer: unknown): boolean => answer === false || Object(answer).approved === false;

export interface Prepared {
  readonly tool: Tool;
  readonly input: unknown;
  /** The arguments, as a person is shown them. */
  readonly json: unknown;
}

/** What a person is shown. It has `input` if the tool's schema makes something else of the arguments, say by a default. */
interface Shown {
  readonly tool: string;
  readonly arguments: Json;
  readonly input?: Json;
}

function shownFor({ tool, input, json }: Prepared): Shown {
  const shown = { tool: tool.name, arguments: json as Json };
  const parsed = printed(input);
  return parsed === undefined || isDeepStrictEqual(parsed, json) ? shown : { ...shown, input: parsed };
}

/**
 * Asks a person if the tool wants that, or if one was asked before a resume, whatever `needsApproval` says now. Gives
 * the call that may run, or the refusal.
 */
export async function approve(
  invocation: Invocation,
  call: Prepared,
  callId: string,
  prepare: (call: Pick<ToolCall, 'name' | 'arguments'>) => Promise<Prepared>,
): Promise<Prepared | RolechartError> {
  const { tool, input } = call;
  const { name, needsApproval, approvalTimeoutMs: timeoutMs } = tool;
  const past = recordedWait(invocation, 'approval');
  if (past?.wait && isApproval(past.wait)) {
    invocation.session.claims?.waive(invocation, ({ cursor }) => cursor < past.cursor);
  } else {
    const scope = (): Scope => withContext(scopeOf(invocation, name), tool);
    if (!(typeof needsApproval === 'function' ? await needsApproval(input, scope()) : needsApproval)) return call;
  }
  // Format 1 showed no `input`.
  const show = (prepared: Prepared): Shown => shownFor(past?.legacy ? { ...prepared, input: prepared.json } : prepared);
  const data = show(call);
  const question = { schema: Answer, data, timeoutMs };
  const reply = await waitFor(invocation, 'approval', question, { callId, isRefusal }).catch((error) => {
    if (invocation.ended || !isOurs(error) || error.code !== 'timeout') throw error;
  });
  if (!reply) return refused('Nobody approved this call in time, so it was not run.');
  if (isRefusal(reply.value))
    return refused('A person refused this call, so it was not run.', Object(reply.value).reason);

  // The answer is from before a resume, and the hooks or the schema may give something else now.
  const approved = structuredClone(reply.shown) as unknown as Shown;
  if (isDeepStrictEqual(approved, data)) return call;
  const again = await prepare({ name: approved.tool, arguments: approved.arguments });
  if (isDeepStrictEqual(approved, show(again))) return again;
  if (isDeepStrictEqual(again.input, printed(again.input)))
    return { ...again, input: approved.input ?? approved.arguments };
  return refused("The tool's input is no longer what a person approved, so the call was not continued.");
}

const refused = (text: string, reason?: string): RolechartError =>
  new RolechartError('refused', reason ? `${text} They said: ${reason}` : text);
