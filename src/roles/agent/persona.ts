import { z } from 'zod';
import type { Hooks } from '../../runtime/api/hooks.ts';
import type { ToolSpec } from '../../runtime/api/model.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { parse } from '../../runtime/base/validate.ts';
import { listHooks } from '../../runtime/env/hooks.ts';
import type { AgentOptions } from '../agent.ts';
import { misdefined } from '../definition.ts';
import { defineTool, roleTool, type Tool, toolName } from '../tool.ts';
import * as wording from './wording.ts';

const count = z.int().min(1);

const Settings = z.object({
  instructions: z.string().default(''),
  maxRounds: count.default(10),
  concurrency: count.default(8),
  window: z.strictObject({ tokens: z.int().min(100).optional(), summarize: z.boolean().optional() }).optional(),
  cause: z.string().min(1).default('Reply'),
  maxTokens: count.optional(),
  temperature: z.number().min(0).optional(),
});

interface Kit {
  readonly tools: ReadonlyMap<string, Tool>;
  readonly specs: readonly ToolSpec[] | undefined;
  /** By the name of the tool that hands over. */
  readonly handoffs: ReadonlyMap<string, Persona>;
}

const NO_KIT: Kit = { tools: new Map(), specs: undefined, handoffs: new Map() };

const personas = new WeakMap<Role, Persona>();

/** What makes one agent differ from another. All agents share one chart, and a hand-off only changes this. */
export class Persona {
  readonly role: Role;
  readonly settings: z.output<typeof Settings>;
  readonly #tools: AgentOptions['tools'];
  readonly #handoffs: AgentOptions['handoffs'];
  #kit: Kit | undefined;

  private constructor(role: Role, options: AgentOptions) {
    this.role = role;
    this.settings = parse(Settings, options, `The agent ${role.name}`);
    this.#tools = options.tools;
    this.#handoffs = options.handoffs;
    if (typeof options.handoffs !== 'function') this.#kit = this.#makeKit();
  }

  static define(role: Role, options: AgentOptions): void {
    personas.set(role, new Persona(role, options));
  }

  static of(role: Role): Persona {
    return personas.get(role) as Persona;
  }

  get kit(): Kit {
    this.#kit ??= this.#makeKit();
    return this.#kit;
  }

  /** Those that apply while it speaks for the role that was spawned: that role's, and then its own. */
  hooksFor(spawned: { readonly role: Role; readonly hooks: readonly Hooks[] }): readonly Hooks[] {
    return spawned.role === this.role ? spawned.hooks : [...spawned.hooks, ...listHooks(this.role.hooks)];
  }

  #makeKit(): Kit {
    const { name } = this.role;
    const given = this.#tools ?? [];
    const targets = (typeof this.#handoffs === 'function' ? this.#handoffs() : this.#handoffs) ?? [];
    if (!Array.isArray(given) || !Array.isArray(targets))
      throw misdefined(name, 'needs lists as `tools` and `handoffs`.');
    if (given.length + targets.length === 0) return NO_KIT;

    const tools = new Map<string, Tool>();
    const handoffs = new Map<string, Persona>();
    const add = (tool: Tool): void => {
      if (tools.has(tool.name)) throw misdefined(name, `has two tools named ${tool.name}.`);
      tools.set(tool.name, tool);
    };
    for (const item of given as readonly (Tool | Role)[]) {
      if (item?.kind === 'tool') add(item);
      else if (item?.kind === 'role') add(roleTool(item));
      else throw misdefined(name, 'has something in `tools` that is neither a tool() nor a role.');
    }
    for (const target of targets as readonly Role[]) {
      const persona = personas.get(target);
      if (!persona) throw misdefined(name, 'has something in `handoffs` that is not an agent().');
      const tool = handoffTool(target);
      add(tool);
      handoffs.set(tool.name, persona);
    }
    return { tools, handoffs, specs: [...tools.values()].map(({ spec }) => spec) };
  }
}

const handoffTool = ({ name, description }: Role): Tool =>
  defineTool({
    name: toolName(`transfer_to_${name}`),
    description: wording.handoffDescription(name, description),
    idempotent: true,
    run: () => wording.handedOver(name),
  });
