import type { PromiseActorLogic } from 'xstate';
import type { Message, MessageInput } from '../../machines/message.ts';
import type { Meeting } from '../../machines/workflows/team.ts';
import { CancelledError, UsageError } from '../runtime/api/errors.ts';
import { toMessage } from '../runtime/base/message.ts';
import { task } from '../runtime/charts/task-actor.ts';
import { stableId } from '../runtime/core/ask.ts';
import { isFor, type RoleHub } from '../runtime/core/hub.ts';
import type { Invocation } from '../runtime/core/invocation.ts';
import type { Staging } from '../runtime/core/session.ts';
import type { Turn } from '../runtime/core/turn.ts';

/**
 * An actor for a workflow's chart. It broadcasts its input in one of the workflow's hubs, and is done when all the roles
 * there are idle, or one has replied with `finish`. That, or leaving the state, cancels the turns that are left.
 */
export function convene(hubName: string): PromiseActorLogic<Meeting, MessageInput> {
  return task(async (invocation, input: MessageInput): Promise<Meeting> => {
    const { staging, env } = invocation.session;
    const hub = staging?.hubs.get(hubName);
    if (!staging || !hub)
      throw new UsageError('invalid_argument', `The workflow has no hub named "${hubName}" in \`hubs\`.`);
    const { transcript } = staging.replay;
    const given = toMessage(input, env.newId);
    // An id of its own, or a message that the roles have heard before would wake nobody.
    const message = { ...given, id: stableId(invocation, 'convene', input) ?? env.newId() };
    const resumed = transcript.has(message.id);
    const turnsBefore = invocation.session.ledger.turns;
    if (!resumed) hub.broadcast(message);

    const said = (): { messages: Message[]; finished: boolean } => {
      const lines = transcript.lines();
      const since = lines.slice(lines.findIndex((line) => line.message.id === message.id));
      const heard = since.filter(
        (line) => line.hubs.includes(hubName) || (line.finish && takesPart(hub, line.message)),
      );
      return { messages: heard.map((line) => line.message), finished: heard.some((line) => line.finish) };
    };
    const wakes = hub.instances.some(
      (instance) => isFor(instance, message) && instance.role.on.includes(message.cause),
    );
    // A turn with no action in it is over already.
    const heard = resumed ? wakes : isBusy(hub) || invocation.session.ledger.turns > turnsBefore;
    if (heard && !said().finished) await untilIdle(invocation, staging, hub);
    const { messages, finished } = said();
    return { reason: !heard ? 'unheard' : finished ? 'finished' : 'idle', last: messages.at(-1) as Message, messages };
  });
}

const isBusy = (hub: RoleHub): boolean => hub.instances.some((instance) => instance.busy);

const takesPart = (hub: RoleHub, { from }: Message): boolean => hub.instances.some(({ name }) => name === from);

function untilIdle(invocation: Invocation, { turnListeners }: Staging, hub: RoleHub): Promise<void> {
  let adjourn!: () => void;
  const adjourned = new Promise<void>((resolve) => {
    adjourn = resolve;
  });
  const cancelRest = (): void => {
    turnListeners.delete(listener);
    adjourn();
    if (!isBusy(hub)) return;
    const reason = new CancelledError('cancelled', 'The work in this hub has ended.');
    // The queues first, or cancelling a turn under way would start the next.
    for (const { mailbox } of hub.instances) while (mailbox.first) mailbox.first.abort(reason);
    for (const instance of hub.instances) instance.turn?.abort(reason);
  };
  // After the cascade: until then a reply may still be on its way to a role that it wakes.
  const dismissIfIdle = (): void => queueMicrotask(() => !isBusy(hub) && turnListeners.has(listener) && cancelRest());
  const listener = ({ instance, settlement }: Turn): void => {
    if (!instance.hubs?.has(hub)) return;
    if (settlement && 'finish' in settlement && settlement.finish) cancelRest();
    else dismissIfIdle();
  };
  turnListeners.add(listener);
  dismissIfIdle();
  return invocation.park(adjourned, cancelRest);
}
