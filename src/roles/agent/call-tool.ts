import { z } from 'zod';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { markHandled } from '../../runtime/base/async.ts';
import { parseLenientlyAsync } from '../../runtime/base/json-schema.ts';
import { describeIssues } from '../../runtime/base/validate.ts';
import { gated } from '../../runtime/core/effects.ts';
import { Invocation } from '../../runtime/core/invocation.ts';
import type { Turn } from '../../runtime/core/turn.ts';
import { through } from '../../runtime/env/hooks.ts';
import { scopeOf, withContext } from '../scope.ts';
import type { Tool } from '../tool.ts';
import type { Outcome } from './notes.ts';
import type { Persona } from './persona.ts';
import { afterHooks, shownOf } from './result.ts';

const Approval = z.union([z.boolean(), z.object({ approved: z.boolean(), reason: z.string().optional() })], {
  error: 'expected true, false or { approved, reason }',
});

/** One call, in this order: the hooks, the check of its arguments, the approval, and the tool within its time. */
export async function callTool(invocation: Invocation, speaker: Persona, call: ToolCall): Promise<Outcome> {
  const { instance, speaker: role = instance.name } = invocation.turn as Turn;
  const { tools, handoffs } = speaker.kit;
  const hooks = speaker.hooksFor(instance).flatMap((set) => set.tool ?? []);
  let handoff = false;
  let shown: Outcome | undefined;

  const core = async ({ name, arguments: given }: ToolCall): Promise<string> => {
    const tool = tools.get(name);
    if (!tool) throw unknownTool(name, [...tools.keys()]);
    const { result: parsed, json } = await parseLenientlyAsync(tool.input, given);
    const { data: input, error } = parsed;
    if (error) throw new RolechartError('bad_arguments', `The arguments are not valid. ${describeIssues(error)}`);
    const scope = withContext(scopeOf(invocation, name), tool);
    const { needsApproval } = tool;
    if (typeof needsApproval === 'function' ? await needsApproval(input, scope) : needsApproval) {
      await approval(scope, name, json);
    }
    invocation.throwIfEnded();
    const result = await (tool.timeoutMs
      ? runInTime(invocation, tool, input, tool.timeoutMs)
      : runTool(invocation, tool, input, scope));
    handoff = name === call.name && handoffs.has(name);
    shown = shownOf(result);
    return shown.result;
  };

  const returned = await (hooks.length === 0
    ? core(call)
    : through(hooks, call, Object.assign(scopeOf(invocation, call.name), { role }), core));
  const outcome = afterHooks(returned, shown);
  return handoff ? { ...outcome, handoff } : outcome;
}

async function approval(scope: Scope, tool: string, given: unknown): Promise<void> {
  const answer = await scope.wait('approval', { schema: Approval, data: { tool, arguments: given } });
  const { approved, reason } = typeof answer === 'boolean' ? { approved: answer, reason: undefined } : answer;
  if (approved) return;
  throw new RolechartError(
    'refused',
    `A person refused this call, so it was not run.${reason ? ` They said: ${reason}` : ''}`,
  );
}

const runTool = (invocation: Invocation, tool: Tool, input: unknown, scope: Scope): unknown =>
  gated({ kind: 'tool', name: tool.name, input, invocation }, () => tool.run(input, scope));

/** In an invocation of its own, so that the timeout is the call's result, which is journaled and which hooks see. */
function runInTime(outer: Invocation, tool: Tool, input: unknown, timeoutMs: number): Promise<unknown> {
  const { clock } = outer.session.env;
  const inner = new Invocation(outer.session, outer.turn, outer.nextKey('timed'), outer);
  const scope = withContext(scopeOf(inner, tool.name), tool);
  const late = `The tool was given up after ${timeoutMs} ms, so its outcome is unknown.`;
  let timer: ReturnType<typeof clock.setTimeout>;
  let left = timeoutMs;
  let since = 0;
  let waits = 0;
  const go = (): void => {
    since = clock.now();
    timer = clock.setTimeout(() => inner.abort(new RolechartError('timeout', late)), left);
  };
  const pause = (): void => {
    clock.clearTimeout(timer);
    left -= clock.now() - since;
  };
  // Under the key of the call's own events.
  const { progress } = scopeOf(outer, tool.name);
  scope.progress = (text, data) => void (inner.ended || progress(text, data));
  const { wait } = scope;
  scope.wait = (name, options) => {
    if (waits++ === 0) pause();
    return markHandled(wait(name, options).finally(() => --waits === 0 && !inner.ended && go()));
  };

  return new Promise((resolve, reject) => {
    inner.onEnd((reason) => {
      clock.clearTimeout(timer);
      reject(reason);
    });
    go();
    void new Promise((ran) => ran(runTool(inner, tool, input, scope))).then(resolve, reject).then(() => inner.close());
  });
}

const unknownTool = (name: string, known: readonly string[]): RolechartError =>
  new RolechartError(
    'unknown_tool',
    `There is no tool named "${name}". ${known.length > 0 ? `The tools are: ${known.join(', ')}.` : 'There are no tools.'}`,
  );
