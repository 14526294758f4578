import type { Message, MessageInput } from '../../machines/message.ts';
import { scopedModel } from '../model/calls.ts';
import type { AskOptions, Role, RoleHandle, RoleOptions } from '../runtime/api/roles.ts';
import type { ActionScope, Scope, ScopedModel } from '../runtime/api/scope.ts';
import { markHandled } from '../runtime/base/async.ts';
import { getters } from '../runtime/base/attach.ts';
import { digest, toJson } from '../runtime/base/json.ts';
import { checkRole, contextFor } from '../runtime/base/validate.ts';
import { performStep } from '../runtime/core/effects.ts';
import type { Invocation } from '../runtime/core/invocation.ts';
import { instances } from '../runtime/core/role-instance.ts';
import type { Turn } from '../runtime/core/turn.ts';
import { askRoleInstance, typedReply } from '../runtime/scope/ask.ts';
import { callModel } from '../runtime/scope/model-call.ts';
import { spawnChild } from '../runtime/scope/spawn.ts';
import { waitFor } from '../runtime/scope/wait.ts';

const withScopeGetters = getters<
  { invocation: Invocation; action: string; model?: ScopedModel },
  Pick<Scope, 'signal' | 'key' | 'model'>
>({
  signal: ({ invocation }) => invocation.signal,
  key: ({ invocation }) => digest(`${invocation.session.run?.id}/${invocation.key}`),
  model: (source) => (source.model ??= modelOf(source.invocation, source.action)),
});

// Copied only if it is read, or each turn would cost as much as the whole memory.
const withMemory = getters<{ turn: Turn; copy?: readonly Message[] }, Pick<ActionScope, 'memory'>>({
  memory: (source) => (source.copy ??= source.turn.instance.memory.copy(source.turn.memoryLength)),
});

/** What users' code sees of an invocation. `action` labels its model calls. */
export function scopeOf(invocation: Invocation, action: string): Scope {
  const scope: Omit<Scope, 'signal' | 'key' | 'model'> = {
    context: invocation.context,
    step: (name, run, { idempotent = false } = {}) =>
      performStep(invocation, name, idempotent, (inner) => run(scopeOf(inner, action)), run),
    wait: ((name, options = {}) =>
      markHandled(waitFor(invocation, name, options).then(({ value }) => value))) as Scope['wait'],
    ask: ((role: Role | RoleHandle, message: MessageInput, options: AskOptions = {}) =>
      markHandled(askRole(invocation, role, message, options))) as Scope['ask'],
    spawn: (role, options) => spawnChild(invocation, role, options?.name),
    progress(text, data) {
      if (invocation.ended) return;
      invocation.emit({
        type: 'progress',
        key: invocation.key,
        text: String(text),
        data: toJson(data, 'Progress data'),
      });
    },
  };
  return withScopeGetters({ invocation, action }, scope);
}

/** Gives the scope the context as the schema of this role or tool parses it. */
export function withContext<Given extends Scope>(scope: Given, owner: Pick<RoleOptions, 'name' | 'context'>): Given {
  return owner.context ? Object.assign(scope, { context: contextFor(owner, scope.context) }) : scope;
}

export function actionScopeOf<Input>(invocation: Invocation, action: string, input: Input): ActionScope<Input> {
  const turn = invocation.turn as Turn;
  const scope = Object.assign(scopeOf(invocation, action), { message: turn.message, output: turn.output, input });
  return withMemory({ turn }, withContext(scope, turn.instance.role));
}

function modelOf(invocation: Invocation, action: string): ScopedModel {
  const role = invocation.turn?.instance.name ?? invocation.session.name;
  const model = scopedModel((request) =>
    callModel(invocation, { ...request, label: { action, ...request.label, role } }),
  );
  return {
    text: (...given) => markHandled(model.text(...given)),
    object: (...given) => markHandled(model.object(...given)),
    read: (...given) => markHandled(model.read(...given)),
    call: (...given) => markHandled(model.call(...given)),
  };
}

export async function askRole(
  asker: Invocation,
  role: Role | RoleHandle,
  message: MessageInput,
  options: AskOptions,
): Promise<Message> {
  asker.throwIfEnded();
  const spawned = instances.get(role);
  if (!spawned) {
    checkRole(role as Role);
    return askRoleInstance(asker.session.instance(role as Role), message, options, { code: asker });
  }
  if (spawned.session === asker.session || asker.session.recorder.kind !== 'durable')
    return askRoleInstance(spawned, message, options, { code: asker });
  // That role is not in this run's journal, so to the run its answer is I/O like any other.
  const reply = await performStep(asker, `ask ${spawned.name}`, false, ({ signal, context }) => {
    const either = options.signal ? AbortSignal.any([signal, options.signal]) : signal;
    return askRoleInstance(spawned, message, { ...options, signal: either }, { context, raw: true });
  });
  return typedReply(reply, options.output);
}
