import type { ToolCall } from '../../runtime/api/model.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { perform } from '../../runtime/core/effects.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { callTool } from './call-tool.ts';
import { Persona } from './persona.ts';

/** Calls one of an agent's tools for a chart that keeps its own conversation. `more` is journaled with the result. */
export function runTool<More>(
  invocation: Invocation,
  agent: Role,
  call: ToolCall,
  more: () => More,
): Promise<{ result: string; more: More }> {
  const speaker = Persona.of(agent);
  const { id, name } = call;
  return perform<{ result: string; more: More }>(invocation, {
    kind: 'tool',
    name: id,
    title: `the tool "${call.name}"`,
    idempotent: speaker.kit.tools.get(name)?.idempotent ?? true,
    started: (key) => ({ type: 'tool.started', key, call: { id, name, arguments: call.arguments } }),
    run: async (inner) => ({ result: (await callTool(inner, speaker, structuredClone(call))).result, more: more() }),
    ended: (key, { value, error }) => ({ type: 'tool.ended', key, callId: id, name, result: value?.result, error }),
  });
}
