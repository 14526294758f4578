import type { Json } from '../../machines/message.ts';
import { agentMachine } from '../../machines/roles/agent.ts';
import type { Role, RoleOptions } from '../runtime/api/roles.ts';
import { checkKeys, checkName } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';
import { act } from './agent/act.ts';
import { fit } from './agent/fit.ts';
import { Persona } from './agent/persona.ts';
import { think } from './agent/think.ts';
import { shorten, voiceOf } from './agent/view.ts';
import { checkCauses, defineRole, ROLE_OPTIONS } from './definition.ts';
import type { Tool } from './tool.ts';

export interface AgentOptions<Context = Json | undefined> extends RoleOptions<Context> {
  /** The system prompt. */
  readonly instructions?: string;
  /** A role in this list is a tool that asks a new instance of it. */
  readonly tools?: readonly (Tool | Role)[];
  /** Agents that may take the conversation over, for later turns too. A function can name one that is defined later. */
  readonly handoffs?: readonly Role[] | (() => readonly Role[]);
  /** After this many rounds of tool calls in a turn it must answer, and the reply is marked `capped`. Default 10. */
  readonly maxRounds?: number;
  /** How many tools run at a time. Default 8. */
  readonly concurrency?: number;
  /** How much of the memory a prompt holds. By default all, until the model refuses a prompt as too long. */
  readonly window?: {
    /** Estimated as four characters each, without the instructions and the tools. */
    readonly tokens?: number;
    /** Has the model summarize what is left out. Default false. */
    readonly summarize?: boolean;
  };
  /** The causes for which a message in a hub starts a turn. By default none: it only listens. */
  readonly on?: readonly string[];
  /** The cause of its replies, which other roles can be `on`. Default `Reply`. */
  readonly cause?: string;
  /** For each call of the model. A reply that it cuts is marked `capped`. */
  readonly maxTokens?: number;
  readonly temperature?: number;
}

const OPTIONS = [
  ...ROLE_OPTIONS,
  'instructions',
  'tools',
  'handoffs',
  'maxRounds',
  'concurrency',
  'window',
  'on',
  'cause',
  'maxTokens',
  'temperature',
] as const;

const machine = agentMachine.provide({ actors: { think: task(think), act: task(act), fit: task(fit) } });

/** Defines a role that talks: it gives its memory to a model, and runs the tools that the model calls. */
export function agent<Context = Json | undefined>(options: AgentOptions<Context>): Role;
export function agent(options: AgentOptions): Role {
  checkName(options?.name, 'An agent');
  checkKeys(options, OPTIONS, `The agent ${options.name}`);
  const on = checkCauses(options.name, options.on);
  const role = defineRole(options, {
    on,
    machine,
    stateless: true,
    voice: voiceOf as Role['voice'],
    shorten: shorten as Role['shorten'],
  });
  Persona.define(role, options);
  return role;
}
