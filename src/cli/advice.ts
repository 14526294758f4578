import { resolve } from 'node:path';
import { isOurs, RolechartError, RunError } from '../runtime/api/errors.ts';
import type { Wait } from '../runtime/api/events.ts';
import type { RunRecord } from '../runtime/api/runs.ts';
import { withoutVoided } from '../runtime/journal/entries.ts';
import { failureIn } from '../runtime/runs/resume.ts';
import type { Store } from '../runtime/store/store.ts';
import { describeDoubts, doubtsOf } from './doubts.ts';
import { recipeOf } from './saved.ts';
import { commandFor, quoted, type StoreFlags } from './store.ts';
import { safeLine } from './terminal.ts';

type Flags = StoreFlags & { readonly module?: string };

/** The next command needs the module that this one was given. */
const moduleOf = ({ module }: Flags, otherwise: string[] = []): string[] =>
  module === undefined ? otherwise : [`--module ${quoted(resolve(module))}`];

/** For a person, who wants to know whether an active run needs them. */
export function statusOf({ status, kind, dueAt }: RunRecord, waits: readonly Wait[] = []): string {
  if (status !== 'active') return status;
  if (dueAt === undefined) return kind === 'role' && waits.length === 0 ? 'idle' : 'waiting';
  return dueAt > Date.now() ? 'sleeping' : 'unfinished';
}

/** The command that resumes the run, if one can. */
export async function resumeCommand(store: Store, record: RunRecord, flags: Flags): Promise<string | undefined> {
  const command = (...more: string[]): string =>
    commandFor('resume', record.id, flags, ...moduleOf(flags, recipeOf(record) ? [] : ['--module <file>']), ...more);
  if (record.status !== 'failed') return record.dueAt === undefined ? undefined : command();
  const entries = withoutVoided(await store.read(record.id, 0));
  const last = entries.at(-1);
  const limit = last && 'error' in last && last.error?.message.match(/^The budget of \S+ (\w+)/)?.[1];
  const more = limit ? [`--budget-${limit === 'ms' ? 'seconds' : limit} <more>`] : [];
  if (last && 'error' in last && last.error?.message.endsWith('the option acceptFailing.'))
    more.push('--accept-failing');
  try {
    return failureIn(entries) && command(...more);
  } catch {
    // Resuming would repeat an effect.
    return undefined;
  }
}

interface Attempt {
  readonly store: Store | undefined;
  readonly id: string;
  readonly flags: Flags;
  /** What the run leaves behind once the model has answered. */
  readonly remains: string | undefined;
}

/** The message of `chart_changed`, without the library's ways forward. */
export const differenceIn = (message: string): string =>
  message.replace(/^The stored run does not fit this code: (.*) It is kept as it was\..*/s, '$1');

/** For a run that needs a person's decision, since the code does not fit it or a step is in doubt. */
async function waysForward({ code }: RolechartError, { store, id, flags }: Attempt): Promise<string[]> {
  const record = await store?.get(id);
  if (!store || !record) return [];
  const doubts = await doubtsOf(store, record, await store.read(id, 0));
  const toSettle = describeDoubts(
    id,
    doubts.filter(({ mayBeRunning }) => !mayBeRunning),
    flags,
  );
  if (code === 'in_doubt') return toSettle;
  return [
    ...toSettle,
    `To cancel it: ${commandFor('cancel', id, flags)}`,
    `To continue anyway: ${commandFor('resume', id, flags, ...moduleOf(flags), '--force')}`,
  ];
}

/** Throws the error of a run again, with what it left behind and how to resume. */
export async function withAdvice(error: unknown, attempt: Attempt): Promise<never> {
  const { store, id, flags, remains } = attempt;
  if (isOurs(error) && (error.code === 'chart_changed' || error.code === 'in_doubt')) {
    const ways = await waysForward(error, attempt).finally(() => store?.close());
    const advised = new RolechartError(error.code, [error.message, ...ways].join('\n'));
    throw error instanceof RunError ? new RunError(advised, error.usage, error.messages) : advised;
  }
  if (!(error instanceof RunError)) throw error;
  const advise = async (kept: Store): Promise<string | undefined> => {
    const record = await kept.get(id);
    // One that was stopped at a question asks it again.
    if (record?.status === 'active' && recipeOf(record)) return commandFor('resume', id, flags);
    return record && resumeCommand(kept, record, flags);
  };
  const isPaidFor = error.usage.outputTokens > 0;
  const isWorthIt = isPaidFor || ['interrupted', 'budget', 'quota'].includes(error.code);
  // The store may be what has failed.
  const command = await (store && isWorthIt ? advise(store).catch(() => undefined) : undefined);
  await store?.close();
  const lines = [error.message, isPaidFor && remains, command && `To continue: ${command}`];
  throw new RunError(new RolechartError(error.code, lines.filter(Boolean).join('\n')), error.usage, error.messages);
}

/** Each question, and the command that answers it. */
export const describeWaits = (
  runId: string,
  waits: readonly Wait[],
  flags: Flags,
  inWords?: (wait: Wait) => string | undefined,
): string[] =>
  waits.flatMap(({ id, name, role, data }, at) => [
    inWords?.(waits[at] as Wait) ??
      safeLine(`${role ?? 'The run'} waits for "${name}"${data === undefined ? '.' : `: ${JSON.stringify(data)}`}`),
    `  ${commandFor('answer', runId, flags, '<value>', ...(waits.length > 1 ? [`--wait ${id}`] : []), ...moduleOf(flags))}`,
  ]);
