import type { Role, RoleHandle } from './contracts.ts';
import { CancelledError, UsageError } from './errors.ts';
import type { Invocation } from './invocation.ts';
import { Member } from './member.ts';
import { SpawnedRole } from './role-handle.ts';
import { overriding } from './supervision.ts';
import type { Supervisor } from './supervisor.ts';

const MAX_NAME_LENGTH = 100;

/** Names go into paths, prompts and logs. */
export function checkName(name: unknown, what: string): asserts name is string {
  if (typeof name === 'string' && name.trim() !== '' && name.length <= MAX_NAME_LENGTH && !/[\p{Cc}/]/u.test(name))
    return;
  const rule = `1 to ${MAX_NAME_LENGTH} characters, with no "/" and no line break`;
  throw new UsageError(
    'invalid_argument',
    `${what} needs a name of ${rule}, not ${JSON.stringify(name)?.slice(0, 120)}.`,
  );
}

export function checkRole(role: Role): void {
  if (role?.kind !== 'role') throw new UsageError('invalid_argument', 'Expected a role, as role() or agent() makes.');
}

/** Starts a child of the turn that this code is part of. Its id is the same after a resume, and so it has its past. */
export function spawnChild(spawner: Invocation, role: Role, name = role?.name): RoleHandle {
  spawner.throwIfEnded();
  checkRole(role);
  checkName(name, 'A spawned role');
  const { cast, turn } = spawner;
  const supervisor = supervisorOf(spawner.lineage.at(-1) as Invocation);
  // A conversation's own roles are always restarted, but a child is held to the usual limit.
  const policy = cast.lead ? cast.runtime.policy : cast.policy;
  const inherited = overriding(policy, { ...turn?.member.role.supervision, restart: policy.restart });
  const member = new Member({ cast, supervisor, role, name, id: spawner.nextKey(name), policy: inherited });
  supervisor.spawn(member);
  return new SpawnedRole(member, spawner);
}

function supervisorOf(top: Invocation): Supervisor {
  if (top.supervisor) return top.supervisor;
  const { cast } = top;
  const parent = top.turn?.member;
  const supervisor = (parent?.supervisor ?? cast.supervisor).nested({
    id: `${top.key}/children`,
    strategy: parent?.role.supervision?.strategy ?? 'one-for-one',
    escalate: (error) => (parent ? parent.crash(error) : cast.staging?.fail?.(error)),
  });
  top.onEnd(() => void supervisor.stop(new CancelledError('stopped', 'The turn that spawned this role has ended.')));
  top.supervisor = supervisor;
  return supervisor;
}
