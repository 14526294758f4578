import type { PromiseActorLogic } from 'xstate';
import type { Message, MessageInput } from '../../machines/message.ts';
import { conveneMachine, type HubEvent } from '../../machines/workflows/convene.ts';
import type { Meeting } from '../../machines/workflows/team.ts';
import { CancelledError, UsageError } from '../runtime/api/errors.ts';
import { digest } from '../runtime/base/json.ts';
import { toMessage } from '../runtime/base/message.ts';
import { isFor, type RoleHub } from '../runtime/core/hub.ts';
import { type Invocation, task } from '../runtime/core/invocation.ts';
import type { RunState } from '../runtime/core/session.ts';
import type { Turn } from '../runtime/core/turn.ts';
import type { Line } from '../runtime/journal/transcript.ts';
import { stableId } from '../runtime/scope/ask.ts';
import { stepperOf } from '../runtime/xstate/internals.ts';

const stepper = stepperOf(conveneMachine);

/**
 * An actor for a workflow's chart. It broadcasts its input in one of the workflow's hubs, and is done when all the roles
 * there are idle, or one has replied with `finish`. That, or leaving the state, cancels the turns that are left.
 */
export function convene(hubName: string): PromiseActorLogic<Meeting, MessageInput> {
  return task(async (invocation, input: MessageInput): Promise<Meeting> => {
    const { run, env, claims } = invocation.session;
    const hub = run?.hubs.get(hubName);
    if (!run || !hub)
      throw new UsageError('invalid_argument', `The workflow has no hub named "${hubName}" in \`hubs\`.`);
    // An id of its own, or a message that the roles have heard before would wake nobody.
    const byText = stableId(invocation, 'convene', input);
    // Format 1 made it from the text, which a deploy may change.
    const id = byText && !run.transcript.has(byText) ? digest(`${run.seed}/${invocation.key}/convene`) : byText;
    const message = { ...toMessage(input, env.newId), id: id ?? env.newId() };
    const claim = claims?.claim(invocation, { id: message.id, name: `the broadcast in "${hubName}"` });
    if (claim) await claim;
    invocation.throwIfEnded();
    const said = (): Line[] => {
      const lines = run.transcript.lines();
      const since = lines.slice(lines.findIndex((line) => line.message.id === message.id));
      return since.filter((line) => line.hubs.includes(hubName) || (line.finish && takesPart(hub, line.message)));
    };
    const woke = run.transcript.has(message.id)
      ? hub.instances.filter((role) => isFor(role, message) && role.role.on.includes(message.cause)).length
      : broadcast(invocation, hub, message);
    const reason = await follow(invocation, hub, {
      type: 'BROADCAST',
      woke,
      finish: said().some(({ finish }) => finish),
    });
    const messages = said().map((line) => line.message);
    return { reason, last: messages.at(-1) as Message, messages };
  });
}

const busyIn = (hub: RoleHub): number => hub.instances.filter(({ busy }) => busy).length;

const takesPart = (hub: RoleHub, { from }: Message): boolean => hub.instances.some(({ name }) => name === from);

/** Returns how many roles it has set to work. A turn with no action in it is over already. */
function broadcast({ session, key, origin }: Invocation, hub: RoleHub, message: Message): number {
  session.recorder.note({ type: 'note.broadcast', hub: hub.name, messageId: message.id, by: key }, origin);
  const before = session.ledger.turns;
  hub.broadcast(message);
  return busyIn(hub) || session.ledger.turns - before;
}

/** Tells the chart what happens in the hub, and resolves with the state in which it ends. */
function follow(invocation: Invocation, hub: RoleHub, first: HubEvent): Promise<Meeting['reason']> {
  const { turnListeners } = invocation.session.run as RunState;
  let snapshot = stepper.initial(undefined);
  let resolve!: (reason: Meeting['reason']) => void;
  const over = new Promise<Meeting['reason']>((given) => {
    resolve = given;
  });
  const cancelRest = (): void => {
    turnListeners.delete(listener);
    if (busyIn(hub) === 0) return;
    const reason = new CancelledError('cancelled', 'The work in this hub has ended.');
    // The queues first, or cancelling a turn under way would start the next.
    for (const { mailbox } of hub.instances) while (mailbox.first) mailbox.first.abort(reason);
    for (const { turn } of hub.instances) turn?.abort(reason);
  };
  const tell = (event: HubEvent): void => {
    if (!turnListeners.has(listener)) return;
    snapshot = stepper.next(snapshot, event);
    if (snapshot.status === 'done') {
      resolve(snapshot.value);
      cancelRest();
    }
    // After the cascade: until then a reply may still be on its way to a role that it wakes.
    else if (event.type !== 'DELIVERED') queueMicrotask(() => tell({ type: 'DELIVERED', busy: busyIn(hub) }));
  };
  const listener = ({ instance, result }: Turn): void => {
    if (instance.hubs?.has(hub))
      tell({ type: 'TURN_ENDED', finish: !!result && 'value' in result && !!result.value.finish });
  };
  turnListeners.add(listener);
  tell(first);
  return invocation.park(over, cancelRest);
}
