import type { RunRecord } from '../runtime/api/runs.ts';
import type { Entry } from '../runtime/journal/entries.ts';
import { doubtsIn, nameOfEffect } from '../runtime/runs/settle.ts';
import type { Store } from '../runtime/store/store.ts';
import { commandFor, quoted, type StoreFlags } from './store.ts';
import { safeLine } from './terminal.ts';

/** A step or a tool that a person can settle. */
export interface Doubt {
  readonly kind: 'step' | 'tool';
  readonly name: string;
  readonly key: string;
  /** The journal has only its start, as it would if a worker were running it now. */
  readonly mayBeRunning: boolean;
}

export async function doubtsOf(store: Store, record: RunRecord, entries: readonly Entry[]): Promise<Doubt[]> {
  const checkpoint = JSON.parse((await store.checkpoint(record.id))?.text ?? '{}');
  const { intents, undone } = doubtsIn(record, entries, checkpoint);
  return intents.map((intent) => ({
    kind: intent.type === 'tool.started' ? 'tool' : 'step',
    name: nameOfEffect(intent),
    key: intent.key,
    mayBeRunning: undone.length === 0 && !checkpoint.overruns?.length,
  }));
}

/** Each, and the commands that settle it. */
export const describeDoubts = (runId: string, doubts: readonly Doubt[], flags: StoreFlags): string[] =>
  doubts.flatMap(({ kind, name, key, mayBeRunning }) => {
    const isUnique = doubts.filter((other) => other.name === name).length === 1;
    const which = doubts.length > 1 ? [`--step ${quoted(isUnique ? name : key)}`] : [];
    return [
      safeLine(`The ${kind} "${name}" is in doubt${mayBeRunning ? ', unless a process is running it now' : ''}.`),
      `  If it happened: ${safeLine(commandFor('settle', runId, flags, ...which, '--result <json>'))}`,
      `  If it did not:  ${safeLine(commandFor('settle', runId, flags, ...which, '--again'))}`,
    ];
  });
