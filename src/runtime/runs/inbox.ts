import type { z } from 'zod';
import { type ErrorRecord, recordError, reviveError, StoreError, UsageError } from '../api/errors.ts';
import { calledOff } from '../base/async.ts';
import { filter, firstValueFrom, type Observable } from '../base/rxjs.ts';
import { schemaFrom } from '../base/validate.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { notWaiting } from '../core/waits.ts';
import type { Command, Entry, InboxItem, Item } from '../journal/entries.ts';
import { submit } from '../scope/ask.ts';
import type { Store } from '../store/store.ts';
import { relay } from '../xstate/internals.ts';
import type { ActiveRun } from './active-run.ts';

/** Does what a caller wants of a run or a conversation. `output` is the caller's own schema, if it is in this process. */
export function applyCommand(command: Command, run: ActiveRun, output?: z.ZodType): void {
  const { session, actor } = run;
  const everyone = [...run.roles];
  const mainRole = session.mainRole as RoleInstance;
  switch (command.type) {
    case 'tell': {
      const { message, replyId, context, once } = command;
      const options = { context, output: output ?? (command.output && schemaFrom(command.output)) };
      submit(mainRole, message, options, { replyId, once, asked: !once });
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
      if (command.replyId === undefined) run.fail(calledOff());
      else mainRole.findTurn(command.replyId)?.abort(calledOff());
      return;
    case 'answer':
      session.waits.answer(command.waitId, command.value, command.key);
      return;
    case 'send':
      if (actor) relay(undefined, actor, command.event);
      return;
    default:
      // In the middle of a deploy. Its sender must not hear that it was done.
      throw new StoreError('store', 'A newer Rolechart sent this command, and an older one holds the run.');
  }
}

/** Resolves, or rejects as the command did, once the run's driver has stored that it took the item. */
export async function receiptFor({ id, command }: InboxItem, runId: string, journal: Observable<Item>): Promise<void> {
  const isReceipt = (item: Item): item is Entry & { type: 'note.handled' } =>
    'letterId' in item && item.letterId === id;
  const receipt = await firstValueFrom(journal.pipe(filter(isReceipt)), { defaultValue: undefined });
  if (!receipt) applyToEnded(command, runId);
  else if (receipt.error) throw reviveError(receipt.error);
}

/** What a command comes to when the run is over. */
export function applyToEnded(command: Command, runId: string): void {
  if (command.type === 'answer') throw notWaiting(command.waitId);
  if (command.type !== 'cancel' && command.type !== 'interrupt') {
    throw new UsageError('conflict', `The run "${runId}" has ended.`);
  }
}

/** A conversation that began with a checkpoint has to ask the store whether it had a message before that. */
export function lookUp(command: Command, run: ActiveRun, store: Store): Promise<boolean> | false {
  const { summary } = run.replay;
  const { memory } = run.session.mainRole ?? {};
  const id =
    command.type === 'tell'
      ? command.once && command.replyId
      : command.type === 'observe' && memory?.earlier && command.message.id;
  if (!summary || !id) return false;
  return store.locate(run.id, id).then((cursor) => cursor !== undefined && cursor <= summary.cursor);
}

/** Applies what other processes have posted. */
export async function applyInbox(items: readonly InboxItem[], run: ActiveRun, store: Store): Promise<void> {
  for (const { id, command } of items) {
    if (run.session.closed || run.handled.has(id)) continue;
    run.handled.add(id);
    const done = (error?: ErrorRecord): void =>
      run.session.recorder.note({ type: 'note.handled', letterId: id, error }, {});
    // A post whose answer was lost is made again, perhaps after the first has been applied.
    const isRepeat = run.replay.handled.has(id) || (await lookUp(command, run, store));
    // These are never refused, and may end the run, after which nothing is recorded.
    const isFirst = isRepeat || command.type === 'send' || command.type === 'cancel';
    const apply = (): void => {
      try {
        if (isFirst) done();
        if (!isRepeat) applyCommand(command, run);
        if (!isFirst) done();
      } catch (error) {
        done(recordError(error));
      }
    };
    run.commands.add({ command, at: command.at ?? 0, apply });
  }
}
