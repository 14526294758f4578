import { CancelledError } from '../api/errors.ts';
import type { Role, RoleHandle } from '../api/roles.ts';
import { checkName, checkRole } from '../base/validate.ts';
import type { Invocation } from '../core/invocation.ts';
import { RoleInstance } from '../core/role-instance.ts';
import { overriding } from '../supervisor/policy.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { LiveRoleHandle } from './role-handle.ts';

/** Starts a child of the turn that this code is part of. Its id is the same after a resume, so it finds its journal. */
export function spawnChild(spawner: Invocation, role: Role, name = role?.name): RoleHandle {
  spawner.throwIfEnded();
  checkRole(role);
  checkName(name, 'A spawned role');
  const { session, turn } = spawner;
  const supervisor = supervisorOf(spawner.ancestors.at(-1) as Invocation);
  // A conversation's own roles are always restarted, but a child is held to the usual limit.
  const policy = session.mainRole ? session.env.policy : session.policy;
  const inherited = overriding(policy, { ...turn?.instance.role.supervision, restart: policy.restart });
  const instance = new RoleInstance({ session, supervisor, role, name, id: spawner.nextKey(name), policy: inherited });
  supervisor.spawn(instance);
  return new LiveRoleHandle(instance, spawner);
}

function supervisorOf(top: Invocation): Supervisor {
  if (top.supervisor) return top.supervisor;
  const { session } = top;
  const parent = top.turn?.instance;
  const supervisor = (parent?.supervisor ?? session.supervisor).nested({
    id: `${top.key}/children`,
    strategy: parent?.role.supervision?.strategy ?? 'one-for-one',
    escalate: (error) => (parent ? parent.crash(error) : session.run?.fail(error)),
  });
  top.onEnd(() => void supervisor.stop(new CancelledError('stopped', 'The turn that spawned this role has ended.')));
  top.supervisor = supervisor;
  return supervisor;
}
