import type { AnyStateMachine } from 'xstate';
import type { Json } from '../../machines/message.ts';
import type { ActionResult } from '../../machines/protocol.ts';
import { listedChart } from '../../machines/roles/listed.ts';
import type { Role, RoleOptions } from '../runtime/api/roles.ts';
import type { ActionScope } from '../runtime/api/scope.ts';
import { checkKeys, checkName } from '../runtime/base/validate.ts';
import { unhandled } from '../runtime/core/turn.ts';
import { actionLogic } from './action.ts';
import type { ChartActions } from './chart-actions.ts';
import { checkCauses, defineRole, misdefined, ROLE_OPTIONS } from './definition.ts';
import { logicsIn, machinesIn, nodesOf, provideDeep } from './machines.ts';
import { nextActions } from './next-actions.ts';

export interface Action<Context = Json | undefined> {
  /** The causes that it answers. A caller's message has the cause `Request`. */
  readonly on?: readonly string[];
  /** Runs for a direct ask that no `on` matches. An only action is the default anyway. */
  readonly default?: boolean;
  /** Shown in the chart. */
  readonly description?: string;
  // biome-ignore lint/suspicious/noConfusingVoidType: an action that publishes nothing needs no return statement
  run(scope: ActionScope<undefined, Context>): ActionResult | void | Promise<ActionResult | void>;
}

export interface ListedRoleOptions<Context = Json | undefined> extends RoleOptions<Context> {
  /** The first whose `on` has the message's cause runs. */
  readonly actions: Readonly<Record<string, Action<Context>>>;
  readonly machine?: undefined;
}

export interface ChartRoleOptions<Machine extends AnyStateMachine = AnyStateMachine, Context = Json | undefined>
  extends RoleOptions<Context> {
  /** The causes for which a message in a hub starts a turn. A direct ask always does. */
  readonly on?: readonly string[];
  /** Its type is never inferred, since a program that casts an action's `input` to another type must still compile. */
  readonly machine: NoInfer<Machine>;
  /** Each is provided as the actor of that name, in nested machines too. What it returns is the actor's output. */
  readonly actions?: ChartActions<NoInfer<Machine>, NoInfer<Context>>;
}

/** Defines a role by its actions. */
export function role<Context = Json | undefined>(options: ListedRoleOptions<Context>): Role;
/** Defines a role by a chart of its own. As `role<typeof machine>()`, each action has the types that its stub declares. */
export function role<Machine extends AnyStateMachine, Context = Json | undefined>(
  options: ChartRoleOptions<Machine, Context>,
): Role;
export function role(options: ChartRoleOptions): Role;
export function role(options: ListedRoleOptions | ChartRoleOptions): Role {
  checkName(options?.name, 'A role');
  return options.machine === undefined ? listedRole(options) : chartRole(options);
}

const ACTION_NAME = /^[\p{L}_][\p{L}\p{N}_-]*$/u;

function listedRole(options: ListedRoleOptions): Role {
  const { name } = options;
  const actions = Object.entries(options.actions ?? {});
  if (actions.length === 0) throw misdefined(name, 'needs `actions`, or a `machine` of its own.');
  if ('on' in options) throw misdefined(name, 'lists its actions, so `on` goes on each of them.');
  checkKeys(options, [...ROLE_OPTIONS, 'actions', 'machine'], `The role ${name}`);
  const routes = actions.map(([action, given]) => {
    if (!ACTION_NAME.test(action))
      throw misdefined(name, `has an action named "${action}". Use letters, digits, "_" and "-".`);
    if (typeof given?.run !== 'function') throw misdefined(name, `needs a \`run\` function in its action ${action}.`);
    checkKeys(given, ['on', 'default', 'description', 'run'], `The action ${action} of ${name}`);
    const logic = actionLogic(action, (scope) => given.run(scope as ActionScope<undefined>), []);
    return { action, on: checkCauses(name, given.on), description: given.description, logic };
  });
  const defaults = actions.filter(([, given]) => given.default ?? actions.length === 1).map(([action]) => action);
  if (defaults.length > 1) throw misdefined(name, `has more than one default action: ${defaults.join(', ')}.`);
  const on = [...new Set(routes.flatMap((route) => route.on))];
  const machine = listedChart(name, routes, defaults[0], (cause) => unhandled(name, cause));
  return defineRole(options, { on, machine, stateless: true });
}

function chartRole(options: ChartRoleOptions): Role {
  const { name, machine } = options;
  checkKeys(options, [...ROLE_OPTIONS, 'actions', 'machine', 'on'], `The role ${name}`);
  if (!nodesOf(machine.root).some(({ tags }) => tags.includes('idle'))) {
    throw misdefined(name, "has a chart with no state tagged 'idle'.");
  }
  if (!machine.root.transitions.has('ABORT')) {
    throw misdefined(name, "has a chart whose root does not handle ABORT. Add on: { ABORT: '.idle' }.");
  }
  logicsIn(machine, name);
  const declared = new Set(machinesIn(machine).flatMap(({ implementations }) => Object.keys(implementations.actors)));
  const names = new Set(Object.keys(options.actions ?? {}));
  const actors = Object.entries(options.actions ?? {}).map(([action, given]) => {
    const run = typeof given === 'function' ? given : given?.run;
    if (typeof run !== 'function') throw misdefined(name, `has an action ${action} that is not a function.`);
    if (!declared.has(action))
      throw misdefined(name, `has an action ${action} that its chart does not declare as an actor.`);
    return [action, actionLogic(action, run, nextActions(machine, action, names))] as const;
  });
  const provided = provideDeep(machine, new Map(actors));
  return defineRole(options, { on: checkCauses(name, options.on), machine: provided, stateless: false });
}
