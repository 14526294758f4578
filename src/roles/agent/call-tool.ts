import type { Json } from '../../../machines/message.ts';
import { RolechartError, recordError } from '../../runtime/api/errors.ts';
import type { ToolCall } from '../../runtime/api/model.ts';
import { parseLenientlyAsync } from '../../runtime/base/json-schema.ts';
import { describeIssues } from '../../runtime/base/validate.ts';
import { unwrap } from '../../runtime/core/effects.ts';
import type { EffectState, Invocation } from '../../runtime/core/invocation.ts';
import type { Turn } from '../../runtime/core/turn.ts';
import { through } from '../../runtime/env/hooks.ts';
import type { StoredResult } from '../../runtime/journal/entries.ts';
import type { Claims } from '../../runtime/replay/claims.ts';
import { isOfTool } from '../../runtime/replay/recorded.ts';
import { scopeOf } from '../scope.ts';
import type { Prepared } from './approval.ts';
import { approve } from './approval.ts';
import type { Outcome } from './notes.ts';
import type { Persona } from './persona.ts';
import { afterHooks, shownOf } from './result.ts';
import { runTool } from './run-in-time.ts';
import * as wording from './wording.ts';

type Ran = Pick<Outcome, 'result' | 'files' | 'handoff'>;

/** One call, in this order: the hooks, the check of its arguments, the approval, and the tool within its time. */
export async function callTool(invocation: Invocation, speaker: Persona, call: ToolCall): Promise<Outcome> {
  const { instance, speaker: role = instance.name } = invocation.turn as Turn;
  const { claims } = invocation.session;
  const hooks = speaker.hooksFor(instance).flatMap((set) => set.tool ?? []);
  const effect = invocation.effect as EffectState;
  let ran: Ran | undefined;
  let refusal: RolechartError | undefined;
  let hasBegun = false;

  const prepare = async ({ name, arguments: given }: Pick<ToolCall, 'name' | 'arguments'>): Promise<Prepared> => {
    const tool = speaker.kit.tools.get(name);
    if (!tool) throw unknownTool(name, [...speaker.kit.tools.keys()]);
    const { result: parsed, json } = await parseLenientlyAsync(tool.input, given);
    const { data: input, error } = parsed;
    if (error) throw new RolechartError('bad_arguments', `The arguments are not valid. ${describeIssues(error)}`);
    return { tool, input, json };
  };
  const run = async (given: ToolCall): Promise<Ran> => {
    // A hook that tries again must not get round a refusal.
    if (refusal) throw refusal;
    const asked = await prepare(given);
    const prepared = asked.tool.needsApproval || claims ? await approve(invocation, asked, call.id, prepare) : asked;
    if (prepared instanceof RolechartError) {
      refusal = prepared;
      throw refusal;
    }
    if (claims) await passHooks(invocation, claims);
    invocation.throwIfEnded();
    hasBegun = true;
    effect.inHooks = false;
    const shown = shownOf(await runTool(invocation, prepared.tool, prepared.input));
    const { name } = prepared.tool;
    return name === call.name && speaker.kit.handoffs.has(name) ? { ...shown, handoff: true } : shown;
  };

  /** A hook now refuses the call, or the tool is gone. The model must not think that nothing has happened. */
  const giveUp = (): string => {
    if (hasBegun || ran || !claims) return '';
    const hadBegun = effect.replayAgain || claims.unclaimed(invocation).some(isOfTool);
    claims.waive(invocation);
    return hadBegun ? wording.PARTLY_DONE : '';
  };

  effect.inHooks = true;
  try {
    if (hooks.length === 0) return await run(call);
    const next = async (given: ToolCall): Promise<string> => {
      ran = await (effect.idempotent
        ? run(given)
        : once(
            invocation,
            () => run(given),
            () => hasBegun,
          ));
      return ran.result;
    };
    const returned = await through(hooks, call, Object.assign(scopeOf(invocation, call.name), { role }), next);
    const { result, files } = afterHooks(returned, ran);
    return { result: result + giveUp(), ...(files && { files }), ...(ran?.handoff && { handoff: true }) };
  } catch (error) {
    const note = giveUp();
    throw note ? new RolechartError(recordError(error).code ?? 'failed', recordError(error).message + note) : error;
  }
}

/** Hooks may have changed. But if one has asked a person, the tool must not begin without the answer. */
function passHooks(invocation: Invocation, claims: Claims): Promise<void> | undefined {
  if (invocation.effect?.replayAgain) {
    invocation.session.run?.replayAgain();
    return invocation.park(new Promise(() => {}), () => {});
  }
  const unclaimed = claims.unclaimed(invocation);
  if (unclaimed.every(({ ofHook }) => ofHook) && unclaimed.some(({ wait }) => wait)) return claims.hold(invocation);
  claims.waive(invocation, ({ ofHook }) => ofHook === true);
  return undefined;
}

/** A hook may wait for a person after its tool has run. It then runs again on waking, and the tool must not. */
async function once(invocation: Invocation, run: () => Promise<Ran>, hasBegun: () => boolean): Promise<Ran> {
  const { claims, recorder } = invocation.session;
  const key = invocation.nextKey('ran');
  const past = claims?.work.get(key);
  if (typeof past?.state === 'object') {
    claims?.waive(invocation, ({ cursor }) => cursor < past.cursor);
    return unwrap(past.state);
  }
  const note = (result: StoredResult): void => {
    if (hasBegun() && !invocation.ended) recorder.note({ type: 'note.ran', key, result }, invocation.origin);
  };
  try {
    const ran = await run();
    note({ value: ran as Json });
    return ran;
  } catch (error) {
    note({ error: recordError(error) });
    throw error;
  }
}

const unknownTool = (name: string, known: readonly string[]): RolechartError =>
  new RolechartError(
    'unknown_tool',
    `There is no tool named "${name}". ${known.length > 0 ? `The tools are: ${known.join(', ')}.` : 'There are no tools.'}`,
  );
