import { filter, firstValueFrom, type Observable } from 'rxjs';
import type { z } from 'zod';
import { reviveError, StoreError, UsageError } from '../api/errors.ts';
import { calledOff } from '../base/async.ts';
import { schemaFrom } from '../base/validate.ts';
import type { ChartDriver } from '../charts/driver.ts';
import { submit, tell } from '../core/ask.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Session } from '../core/session.ts';
import { notWaiting } from '../core/waits.ts';
import type { Entry, Item } from '../journal/entries.ts';
import type { Command, InboxItem } from '../store/store.ts';
import { relay } from '../xstate/internals.ts';

/** Does what a caller wants of a run or a conversation. `output` is the caller's own schema, if it is in this process. */
export function applyCommand(
  command: Command,
  session: Session,
  chart: ChartDriver | undefined,
  output?: z.ZodType,
): void {
  const everyone = [...(session.staging?.everyone ?? [])];
  const mainRole = session.mainRole as RoleInstance;
  switch (command.type) {
    case 'tell': {
      const { message, replyId, context, once } = command;
      const options = { context, output: output ?? (command.output && schemaFrom(command.output)) };
      if (once) tell(mainRole, message, options, { replyId });
      else submit(mainRole, message, options, { replyId, asked: true });
      return;
    }
    case 'observe':
      mainRole.observe(command.message);
      return;
    case 'interrupt': {
      const instances = session.mainRole && command.replyId === undefined ? [mainRole] : everyone;
      // All are found first: an interrupted reply may start a turn that the caller did not mean.
      for (const turn of instances.map((instance) => instance.findTurn(command.replyId)))
        turn?.interrupt(command.reason);
      return;
    }
    case 'cancel':
      if (command.replyId === undefined) session.staging?.fail?.(calledOff());
      else mainRole.findTurn(command.replyId)?.abort(calledOff());
      return;
    case 'answer':
      session.waits.answer(command.waitId, command.value, command.key);
      return;
    case 'send':
      if (chart?.actor) relay(undefined, chart.actor, command.event);
      return;
    default:
      // In the middle of a deploy. Its sender must not hear that it was done.
      throw new StoreError('store', 'A newer Rolechart sent this command, and an older one drives the run.');
  }
}

/** Resolves, or rejects as `obey` did, once the run's driver has stored that it took the letter. */
export async function receiptFor({ id, command }: InboxItem, runId: string, journal: Observable<Item>): Promise<void> {
  const isReceipt = (item: Item): item is Entry & { type: 'note.handled' } =>
    'letterId' in item && item.letterId === id;
  const receipt = await firstValueFrom(journal.pipe(filter(isReceipt)), { defaultValue: undefined });
  if (!receipt) obeyWhenEnded(command, runId);
  else if (receipt.error) throw reviveError(receipt.error);
}

/** What a command comes to when the run is over. */
export function obeyWhenEnded(command: Command, runId: string): void {
  if (command.type === 'answer') throw notWaiting(command.waitId);
  if (command.type !== 'cancel' && command.type !== 'interrupt') {
    throw new UsageError('conflict', `The run "${runId}" has ended.`);
  }
}
