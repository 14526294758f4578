import { RolechartError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { markHandled } from '../../runtime/base/async.ts';
import { gated } from '../../runtime/core/effects.ts';
import { Invocation } from '../../runtime/core/invocation.ts';
import { isOfTool, isWithin, TIMED } from '../../runtime/replay/recorded.ts';
import { scopeOf, withContext } from '../scope.ts';
import type { Tool } from '../tool.ts';

const call = (invocation: Invocation, tool: Tool, input: unknown, scope: Scope): unknown =>
  gated({ kind: 'tool', name: tool.name, input, schema: tool.input, invocation }, () => tool.run(input, scope));

/** Runs the tool's own code, within its `timeoutMs`. */
export function runTool(outer: Invocation, tool: Tool, input: unknown): unknown {
  const key = keyFor(outer, tool);
  if (key === outer.key && !tool.timeoutMs)
    return call(outer, tool, input, withContext(scopeOf(outer, tool.name), tool));
  return runInTime(new Invocation(outer.session, outer.turn, key, outer), tool, input);
}

/** That of the call. But a call that format 1 stored keeps the key that it had, which depended on `timeoutMs`. */
function keyFor({ key, session, turn }: Invocation, { timeoutMs }: Tool): string {
  const work = session.claims?.work;
  if (!work?.get(key)?.legacy) return key;
  const inner = work.of(turn?.replyId).filter((item) => isWithin(item.parent, key) && isOfTool(item));
  const wasTimed =
    inner.length > 0 ? inner.some(({ parent }) => isWithin(parent, key + TIMED)) : timeoutMs !== undefined;
  return wasTimed ? key + TIMED : key;
}

/** In an invocation of its own, so that the timeout is the call's result, which is journaled and which hooks see. */
function runInTime(inner: Invocation, tool: Tool, input: unknown): Promise<unknown> {
  const { session, parent } = inner;
  const { clock } = session.env;
  const scope = withContext(scopeOf(inner, tool.name), tool);
  const late = `The tool was given up after ${tool.timeoutMs} ms, so its outcome is unknown.`;
  let timer: unknown;
  let left = tool.timeoutMs;
  let since = 0;
  // Neither a replay nor a wait for a person counts.
  let pauses = 1;
  const go = (): void => {
    if (--pauses > 0 || inner.ended || left === undefined) return;
    since = clock.now();
    timer = clock.setTimeout(() => inner.abort(new RolechartError('timeout', late)), left);
  };
  const pause = (): void => {
    if (pauses++ > 0 || left === undefined) return;
    clock.clearTimeout(timer);
    left -= clock.now() - since;
  };
  // Under the key of the call's own events.
  const { progress } = scopeOf(parent as Invocation, tool.name);
  scope.progress = (text, data) => void (inner.ended || progress(text, data));
  const { wait } = scope;
  scope.wait = (name, options) => {
    pause();
    return markHandled(wait(name, options).finally(go));
  };

  return new Promise((resolve, reject) => {
    inner.onEnd((reason) => {
      if (timer !== undefined) clock.clearTimeout(timer);
      reject(reason);
    });
    if (session.replaying && tool.timeoutMs) watchReplay(inner, tool.timeoutMs, late);
    session.whenLive(go);
    void new Promise((ran) => ran(call(inner, tool, input, scope))).then(resolve, reject).then(() => inner.close());
  });
}

/** A tool that hangs in code of its own would hold up the replay for ever. */
function watchReplay(inner: Invocation, timeoutMs: number, late: string): void {
  const { clock } = inner.session.env;
  const look = (): void => {
    if (inner.working.length > 0) inner.abort(new RolechartError('timeout', late));
    else timer = clock.setTimeout(look, timeoutMs);
  };
  let timer = clock.setTimeout(look, timeoutMs);
  const stop = (): void => clock.clearTimeout(timer);
  inner.onEnd(stop);
  inner.session.whenLive(stop);
}
