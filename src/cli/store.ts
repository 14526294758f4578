import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { UsageError } from '../runtime/api/errors.ts';
import type { RunFilter, RunRecord } from '../runtime/api/runs.ts';
import { workIdOf } from '../runtime/store/companion.ts';
import { memoryStore } from '../runtime/store/memory.ts';
import type { Store } from '../runtime/store/store.ts';
import { wrongUsage } from './exit.ts';

export interface StoreFlags {
  /** A file, or a URL that may hold a password. */
  store?: string;
}

export const storeFlag = (command: Command): Command =>
  command
    .optionsGroup('Store:')
    .addOption(
      new Option(
        '--database-url, --store <file|url>',
        'a SQLite file or a postgres:// URL (default: ~/.local/state/rolechart/runs.db)',
      ).env('ROLECHART_STORE'),
    );

export const isDatabaseUrl = (text: string | undefined): text is `postgres${string}` =>
  /^postgres(ql)?:\/\//i.test(text ?? '');

/** The SQLite file that the flags name, or nothing if they name a server. */
export function storeFile({ store }: StoreFlags): string | undefined {
  if (isDatabaseUrl(store)) return undefined;
  if (store?.trim() === '') throw wrongUsage('--store or ROLECHART_STORE is empty. Name a file or a postgres:// URL.');
  const scheme = store?.match(/^([a-z][\w+.-]+):\/\//i)?.[1];
  if (scheme) throw wrongUsage(`A store is a file or a postgres:// URL, not a ${scheme}:// one.`);
  const { XDG_STATE_HOME: state = '' } = process.env;
  return resolve(store ?? join(isAbsolute(state) ? state : join(homedir(), '.local', 'state'), 'rolechart', 'runs.db'));
}

export async function storeOf(flags: StoreFlags): Promise<Store> {
  const file = storeFile(flags);
  if (file === undefined) return (await import('../cluster/store.ts')).postgres(flags.store as string);
  return (await import('../sqlite/store.ts')).sqlite(file);
}

/** For a command that starts no run, and so must not make a file at a mistyped path. It closes the store. */
export async function withStore<Result>(flags: StoreFlags, use: (store: Store) => Promise<Result>): Promise<Result> {
  const file = storeFile(flags);
  const missing = file !== undefined && !existsSync(file);
  if (missing && flags.store !== undefined) throw new UsageError('not_found', `There is no store ${file}.`);
  const store = missing ? memoryStore() : await storeOf(flags);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

/** By its id, or by a beginning that only one run's id has. */
export async function findRun(store: Store, id: string): Promise<RunRecord> {
  const exact = await store.get(id);
  const workId = exact && workIdOf(exact);
  if (workId) throw wrongUsage(`${id} only records an Agent Protocol task. Once begun, its work is ${workId}.`);
  if (exact) return exact;
  const [only, another] = id === '' ? [] : await store.idsStartingWith(id, 2);
  const record = only === undefined ? undefined : await store.get(only);
  if (!record) throw new UsageError('not_found', `There is no run "${id}". "rolechart runs" lists them.`);
  if (another) throw wrongUsage(`Both ${only} and ${another} begin with "${id}". Give more of the id.`);
  return record;
}

const PAGE = 1000;

/** All pages. */
export async function listAll(store: Store, filter: RunFilter): Promise<RunRecord[]> {
  const found = new Map<string, RunRecord>();
  for (let offset = 0, full = true; full; offset += PAGE) {
    const { runs } = await store.list({ ...filter, limit: PAGE, offset });
    for (const run of runs) found.set(run.id, run);
    full = runs.length === PAGE;
  }
  return [...found.values()];
}

export const quoted = (word: string): string =>
  /^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** A command about a run, to paste into a shell in any folder. A database's URL is not shown. */
export function commandFor(name: string, id: string, flags: StoreFlags, ...rest: string[]): string {
  const named = flags.store !== undefined && flags.store !== process.env.ROLECHART_STORE;
  const file = storeFile(flags);
  const options = [...(named ? ['--store', file ? quoted(file) : '<url>'] : []), ...rest.filter(isOption)];
  const words = [quoted(id), ...rest.filter((word) => !isOption(word))];
  return ['rolechart', name, ...(id.startsWith('-') ? [...options, '--', ...words] : [...words, ...options])].join(' ');
}

const isOption = (word: string): boolean => word.startsWith('--');
