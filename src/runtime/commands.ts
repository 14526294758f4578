import { filter, firstValueFrom, type Observable } from 'rxjs';
import type { z } from 'zod';
import { calledOff, submit, tell } from './asks.ts';
import type { Cast } from './cast.ts';
import type { Chart } from './chart.ts';
import { reviveError, StoreError, UsageError } from './errors.ts';
import type { Entry, Item } from './journal.ts';
import type { Member } from './member.ts';
import { schemaFrom } from './schema.ts';
import type { Command, Letter } from './store.ts';
import { notWaiting } from './waits.ts';
import { relay } from './xstate.ts';

/** Does what a caller wants of a run or a conversation. `output` is the caller's own schema, if it is in this process. */
export function obey(command: Command, cast: Cast, chart: Chart | undefined, output?: z.ZodType): void {
  const everyone = [...(cast.staging?.everyone ?? [])];
  const lead = cast.lead as Member;
  switch (command.type) {
    case 'tell': {
      const { message, replyId, context, once } = command;
      const options = { context, output: output ?? (command.output && schemaFrom(command.output)) };
      if (once) tell(lead, message, options, { replyId });
      else submit(lead, message, options, { replyId, asked: true });
      return;
    }
    case 'observe':
      lead.observe(command.message);
      return;
    case 'interrupt': {
      const members = cast.lead && command.replyId === undefined ? [lead] : everyone;
      // All are found first: an interrupted reply may start a turn that the caller did not mean.
      for (const turn of members.map((member) => member.findTurn(command.replyId))) turn?.interrupt(command.reason);
      return;
    }
    case 'cancel':
      if (command.replyId === undefined) cast.staging?.fail?.(calledOff());
      else lead.findTurn(command.replyId)?.abort(calledOff());
      return;
    case 'answer':
      cast.waits.answer(command.waitId, command.value, command.key);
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
export async function receiptFor({ id, command }: Letter, runId: string, journal: Observable<Item>): Promise<void> {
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
