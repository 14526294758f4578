import type { Ledger } from '../base/budget.ts';
import { RoleInstance } from '../core/role-instance.ts';
import { Session } from '../core/session.ts';
import type { Waits } from '../core/waits.ts';

/** Its helpers are its own. Its spending and its waits are the spawned role's, whose handle is the only way to them. */
class ItemSession extends Session {
  declare readonly ledger: Ledger;
  readonly #shared: Session;

  constructor(shared: Session, id: string) {
    const { env, controls, name, budget, policy, recorder } = shared;
    const supervise = () => shared.supervisor.nested({ id: `${id}/helpers`, strategy: 'one-for-one' });
    super({ env, controls, name, budget, policy, recorder, supervise });
    this.ledger = shared.ledger;
    this.#shared = shared;
  }

  override get waits(): Waits {
    return this.#shared.waits;
  }
}

/** A new instance of a spawned role, for one item of a subscription. Whoever starts it stops it. */
export function startItemInstance({ session: shared, role, name, policy }: RoleInstance, id: string): RoleInstance {
  const session = new ItemSession(shared, id);
  // Not the system's supervisor, whose strategy might restart every role when one item crashes.
  const { supervisor } = shared;
  session.mainRole = new RoleInstance({ session, supervisor, role, id, name, policy });
  supervisor.spawn(session.mainRole);
  return session.mainRole;
}
