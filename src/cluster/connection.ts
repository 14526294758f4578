import type { ClientConfig, Pool, PoolConfig } from 'pg';
import { RolechartError, recordError, StoreError } from '../runtime/api/errors.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';

export const RETRY_MS = 200;

export async function loadPg(): Promise<typeof import('pg').default> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    throw missingPackage('pg', 'a PostgreSQL store', cause);
  }
}

export const configOf = (url: string): ClientConfig => ({
  connectionString: url,
  application_name: 'rolechart',
  connectionTimeoutMillis: 10_000,
  keepAlive: true,
  keepAliveInitialDelayMillis: 10_000,
});

export async function openPool(url: string, config: PoolConfig): Promise<Pool> {
  const pool = new (await loadPg()).Pool({ ...configOf(url), ...config });
  // A connection that breaks is replaced, and whoever was using it has the error from their query.
  return pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
}

/** Never with the URL, which may hold a password. */
export function databaseError(cause: unknown): RolechartError {
  if (cause instanceof RolechartError) return cause;
  const { message, code } = recordError(cause);
  return new StoreError('store', `PostgreSQL failed: ${message || code}.`, { cause });
}
