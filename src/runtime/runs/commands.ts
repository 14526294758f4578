// Gets a command to a run, wherever that is driven.

import type { z } from 'zod';
import { isOurs } from '../api/errors.ts';
import type { RunRecord } from '../api/runs.ts';
import { markHandled } from '../base/async.ts';
import type { Command } from '../journal/entries.ts';
import { endsWork } from '../journal/entries.ts';
import { isStranded } from '../replay/claims.ts';
import { throwFault } from './active-run.ts';
import { applyCommand, applyToEnded, lookUp, receiptFor } from './inbox.ts';
import { endWork, post } from './offline.ts';
import type { RunRef } from './ref.ts';
import type { RunRegistry } from './registry.ts';

/** A function is called once `ready` has resolved. */
export type Given = Command | (() => Command);

export interface CommandOptions {
  /** The command is given only if this resolves. */
  readonly ready?: Promise<void>;
  readonly output?: z.ZodType;
  /** Called just before the command is given, with the cursor after which its consequences come. */
  readonly before?: (cursor: number) => void;
  /** Nobody would hear that it had failed, so if the system stops first it is left in the inbox. */
  readonly outlastsStop?: boolean;
}

/** Resolves once the run has taken the command and the store has that. */
export async function giveCommand(
  runs: RunRegistry,
  ref: RunRef,
  given: Given,
  options: CommandOptions = {},
): Promise<void> {
  let command: Command | undefined;
  try {
    const [taken] = await runs.withRunLock(ref.id, async (): Promise<[Promise<void>?]> => {
      await options.ready;
      command = typeof given === 'function' ? given() : given;
      try {
        return await give(runs, ref, command, options);
      } catch (error) {
        if (!options.outlastsStop || !isOurs(error) || error.code !== 'suspended') throw error;
        await post(runs.store, ref.id, command);
        return [];
      }
    });
    await taken;
  } catch (error) {
    if (!isStranded(error) || !command || !endsWork(command) || !(await endStranded(runs, ref, command))) throw error;
  }
}

async function give(
  runs: RunRegistry,
  ref: RunRef,
  command: Command,
  options: CommandOptions,
): Promise<[Promise<void>?]> {
  const { output, before } = options;
  const active = runs.dispatcher.inProcess ? await runs.obtain(ref) : runs.local(ref);
  const lookingUp = active && lookUp(command, active, runs.store);
  if (lookingUp && (await lookingUp)) return [];
  if (!active || active.session.closed) {
    if (active && runs.dispatcher.inProcess) return give(runs, ref, command, options);
    const record = await runs.record(ref);
    if (record.status === 'active') return postTo(runs, ref, record, command, before);
    applyToEnded(command, ref.id);
    return [];
  }
  const { journal } = active;
  const apply = (): void => {
    before?.(journal.cursor);
    applyCommand(command, active, output);
  };
  // A moment later, the commit also holds the intent of the first effect, which saves a wait for the disk.
  const stored = (): Promise<void> =>
    runs.durable ? new Promise<void>((resolve) => runs.env.soon(resolve)).then(() => journal.flush()) : journal.flush();
  if (active.commands.isClear) {
    apply();
    return [markHandled(stored())];
  }
  // Not under the lock, which a cancel must be able to get meanwhile.
  let applied: Promise<void> | undefined;
  const released = runs.released(ref.id);
  const taken = new Promise<void>((onTaken) => {
    const applyLater = (): void => {
      applied = markHandled(new Promise((resolve) => resolve(apply())));
      onTaken();
    };
    active.commands.add({ command, at: runs.env.clock.now(), apply: applyLater });
  });
  const afterReplay = async (): Promise<void> => {
    const isKept = await active.replayed;
    if (isKept && !applied) await Promise.race([taken, active.closed]);
    if (isKept && applied) return applied.then(stored);
    throwFault(await released);
    return giveCommand(runs, ref, command, options);
  };
  return [markHandled(afterReplay())];
}

/** Cancelling needs no chart. Resolves with whether the command was such. */
function endStranded(runs: RunRegistry, ref: RunRef, command: Command): Promise<boolean> {
  return runs.withRunLock(ref.id, async () => {
    const { dueAt } = await runs.record(ref);
    const lease = await runs.claimAtRest(ref.id);
    let hasEnded = false;
    try {
      hasEnded = await endWork(runs.store, lease, command, { at: runs.env.clock.now() });
    } finally {
      await runs.store.release(lease, hasEnded ? 0 : dueAt);
    }
    if (!hasEnded) return false;
    runs.recovery.retry(ref.id);
    // Turns may be queued behind the one that has gone.
    await runs.dispatch(ref, runs.env.clock.now());
    return true;
  });
}

async function postTo(
  runs: RunRegistry,
  ref: RunRef,
  { cursor }: RunRecord,
  command: Command,
  before: CommandOptions['before'],
): Promise<[Promise<void>]> {
  // Nobody would hear whether it was taken, and the dispatcher would connect again.
  if (runs.stopped) throw runs.stoppedError();
  const item = { id: runs.env.newId(), command: { ...command, at: runs.env.clock.now() } };
  before?.(cursor);
  await runs.store.post(ref.id, item);
  await runs.dispatch(ref, runs.env.clock.now());
  return [markHandled(receiptFor(item, ref.id, runs.feed.follow(ref.id, cursor)))];
}
