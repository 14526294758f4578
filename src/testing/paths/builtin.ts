import type { MessageInput } from '../../../machines/message.ts';
import { agentMachine, type ThinkInput, type Thought } from '../../../machines/roles/agent.ts';
import { debateMachine } from '../../../machines/workflows/debate.ts';
import { fanOutMachine } from '../../../machines/workflows/fan-out.ts';
import { sequenceMachine } from '../../../machines/workflows/sequence.ts';
import { type TeamResult, teamMachine } from '../../../machines/workflows/team.ts';
import { Persona } from '../../roles/agent/persona.ts';
import type { ModelReply } from '../../runtime/api/model.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { toMessage } from '../../runtime/base/message.ts';
import { VerdictSchema } from '../../workflows/debate.ts';
import { askOutcomes, FAILS, interruption, messageFrom, type NamedOutcome, repliesOf, saying } from './outcomes.ts';
import type { Subject } from './subject.ts';

const meeting = (words: string, roles: readonly Role[]): NamedOutcome => ({
  words,
  real: true,
  output(input: MessageInput): TeamResult {
    const last = toMessage(input, () => 'input');
    const wakes = roles.some(({ name, on }) => on.includes(last.cause) && (last.to?.includes(name) ?? true));
    return { reason: wakes ? 'idle' : 'unheard', last, messages: [last] };
  },
});

/** Of an actor that asks one role or another, and whose chart does not look at the reply. */
const ANSWERING = [{ words: 'replies', real: true, output: messageFrom('a role') }, interruption('a role'), FAILS];

function thoughtOf({ text, toolCalls: calls }: ModelReply, { capped }: ThinkInput): Thought {
  if (calls.length > 0 && !capped) return { type: 'calls', round: { text, calls } };
  if (calls.length > 0 && !text.trim()) return { type: 'mistake', mistake: { text, problem: 'It calls a tool.' } };
  return { type: 'reply', reply: { content: text } };
}

/** For the actors of our own charts, which a user cannot be asked to know. */
export function builtinOutcomes(
  { machine, role, workflow, settings }: Subject,
  actor: string,
): NamedOutcome[] | undefined {
  const { replies } = settings;
  const roles = workflow?.roles ?? [];
  const is = (chart: { config: unknown }, name: string): boolean => machine.config === chart.config && actor === name;
  if (role && is(agentMachine, 'think')) {
    const think = (said: ModelReply) => (input: ThinkInput) => thoughtOf(said, input);
    return [...repliesOf(replies, role.name).map((reply) => saying(reply, think)), FAILS];
  }
  if (role && is(agentMachine, 'act')) {
    return [{ words: 'runs the tools', real: true, output: { maxRounds: Persona.of(role).settings.maxRounds } }, FAILS];
  }
  if (role && is(agentMachine, 'fit')) return [{ words: 'can drop nothing', output: {} }, FAILS];
  if (!workflow) return undefined;
  if (is(teamMachine, 'convene')) return [meeting('ends', roles), FAILS];
  if (is(debateMachine, 'announce')) return [meeting('ends', roles), FAILS];
  if (is(debateMachine, 'speak') || is(sequenceMachine, 'ask') || is(fanOutMachine, 'ask')) return ANSWERING;
  if (!is(debateMachine, 'judge')) return undefined;
  const { name } = roles.at(-1) as Role;
  return askOutcomes(name, repliesOf(replies, name, VerdictSchema), VerdictSchema);
}
