import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { isOurs, RolechartError } from '../../runtime/api/errors.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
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

interface Verdict {
  readonly refusal?: RolechartError;
  /** What the person approved before a resume, if that is not what the hooks pass on now. */
  readonly shown?: Pick<ToolCall, 'name' | 'arguments'>;
}

/** Asks a person if the tool wants that, or if one was asked before a resume, whatever `needsApproval` says now. */
export async function approve(
  invocation: Invocation,
  { tool, input, json }: Prepared,
  callId: string,
): Promise<Verdict> {
  const { name, needsApproval, approvalTimeoutMs: timeoutMs } = tool;
  const past = recordedWait(invocation, 'approval');
  if (past?.wait && isApproval(past.wait))
    invocation.session.claims?.waive(invocation, ({ cursor }) => cursor < past.cursor);
  else if (
    !(typeof needsApproval === 'function'
      ? await needsApproval(input, withContext(scopeOf(invocation, name), tool))
      : needsApproval)
  ) {
    return {};
  }
  const data = { tool: name, arguments: json };
  try {
    const { value, shown } = await waitFor(
      invocation,
      'approval',
      { schema: Answer, data, timeoutMs },
      { callId, isRefusal },
    );
    if (isRefusal(value)) return refused('A person refused this call, so it was not run.', Object(value).reason);
    const approved = shown as { tool: string; arguments: Json };
    return isDeepStrictEqual(approved, data)
      ? {}
      : { shown: { name: approved.tool, arguments: structuredClone(approved.arguments) } };
  } catch (error) {
    if (invocation.ended || !isOurs(error) || error.code !== 'timeout') throw error;
    return refused('Nobody approved this call in time, so it was not run.');
  }
}

const refused = (text: string, reason?: string): Verdict => ({
  refusal: new RolechartError('refused', reason ? `${text} They said: ${reason}` : text),
});
