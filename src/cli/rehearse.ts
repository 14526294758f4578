// Replays a store's unfinished runs against new code, with no effect and no write.

import { setTimeout } from 'node:timers/promises';
import pLimit from 'p-limit';
import { recordError } from '../runtime/api/errors.ts';
import type { Model } from '../runtime/api/model.ts';
import type { Definition, RunRecord } from '../runtime/api/runs.ts';
import { parse } from '../runtime/base/validate.ts';
import { findVersion, missingVersion } from '../runtime/base/versions.ts';
import { diverged } from '../runtime/replay/claims.ts';
import type { Store } from '../runtime/store/store.ts';
import { RoleSystem } from '../runtime/system.ts';

export interface Rehearsal extends Pick<RunRecord, 'id' | 'kind' | 'name'> {
  /** Why it would stop. */
  readonly stops?: string;
  readonly warnings: readonly string[];
}

/** Code that differs may be waited for, for 5 s a run. */
const AT_A_TIME = 50;
const PATIENCE_MS = 60_000;

/** Recorded calls need a model, though none is sent. */
const noModel: Model = { name: 'none', call: () => Promise.reject(new Error('A check calls no model.')) };

/** Grants every lease and drops every write, so that the run's real worker notices nothing. */
function readOnly(store: Store): Store {
  const refuse = (): Promise<never> => Promise.reject(new Error('A check does not change the store.'));
  const drop = async (): Promise<undefined> => undefined;
  return {
    get: (runId) => store.get(runId),
    read: (runId, after, limit) => store.read(runId, after, limit),
    range: (runId, range) => store.range(runId, range),
    checkpoint: (runId) => store.checkpoint(runId),
    claim: async (runId) => ({ runId, epoch: 0 }),
    inbox: async () => [],
    watch: () => () => {},
    ...{ renew: drop, append: drop, release: drop, close: drop },
    // Some of these only read, but would first upgrade a store of format 1.
    ...{ create: refuse, delete: refuse, post: refuse, list: refuse, due: refuse },
    ...{ waits: refuse, locate: refuse, idsStartingWith: refuse },
  };
}

/** A run with no journal has nothing to replay, and waking it would begin its work. */
function checkStart(definition: Definition, { version, input }: RunRecord): void {
  if (definition.kind === 'role') return;
  const found = findVersion(definition, version);
  if (!found) throw diverged(missingVersion(definition, version));
  parse(found.input, input, `The input of ${found.name}`, 'invalid_input');
}

async function rehearse(store: Store, definition: Definition | undefined, record: RunRecord): Promise<Rehearsal> {
  const { id, kind, name } = record;
  const warnings: string[] = [];
  if (!definition) return { id, kind, name, warnings, stops: `The module exports no ${kind} named ${name}.` };
  const system = new RoleSystem({ store, model: noModel }, { replayOnly: true });
  system.events$.subscribe((event) => event.type === 'warning' && warnings.push(event.text));
  const patience = new AbortController();
  try {
    checkStart(definition, record);
    const late = async (): Promise<never> => {
      await setTimeout(PATIENCE_MS, undefined, patience);
      throw new Error(`Its code was still at work on its own after ${PATIENCE_MS / 1000} s.`);
    };
    const closing = record.cursor > 0 ? await Promise.race([system.runs.activate({ id, definition }), late()]) : {};
    if (closing?.fault) throw closing.fault;
    return { id, kind, name, warnings };
  } catch (error) {
    return { id, kind, name, warnings: [], stops: recordError(error).message };
  } finally {
    patience.abort();
    await system.stop();
  }
}

export function rehearseAll(
  store: Store,
  definitions: readonly Definition[],
  records: readonly RunRecord[],
): Promise<Rehearsal[]> {
  const view = readOnly(store);
  const codeOf = (record: RunRecord): Definition | undefined =>
    definitions.find(({ kind, name }) => kind === record.kind && name === record.name);
  return pLimit(AT_A_TIME).map(records, (record) => rehearse(view, codeOf(record), record));
}
