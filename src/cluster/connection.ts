import { Socket } from 'node:net';
import type { ClientConfig, Pool, PoolConfig } from 'pg';
import { RolechartError, recordError, StoreError } from '../runtime/api/errors.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';
import { settlesIn } from '../runtime/store/deadline.ts';

export const RETRY_MS = 200;

export async function loadPg(): Promise<typeof import('pg').default> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    throw missingPackage('pg', 'a PostgreSQL store', cause);
  }
}

/** How long a connection may take to open, and a server to say anything, before it is tried anew. */
export const PATIENCE_MS = 10_000;

/** The sockets to one server. A frozen server closes none of them, so `pg` alone would wait for ever. */
export class Connections {
  readonly config: ClientConfig;
  readonly #sockets = new Set<Socket>();

  constructor(url: string) {
    this.config = {
      connectionString: url,
      application_name: 'rolechart',
      connectionTimeoutMillis: PATIENCE_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: () => {
        const socket: Socket = new Socket().once('close', () => this.#sockets.delete(socket));
        this.#sockets.add(socket);
        return socket;
      },
    };
  }

  async pool(config: PoolConfig): Promise<Pool> {
    const pool = new (await loadPg()).Pool({ ...this.config, ...config });
    // A connection that breaks is replaced, and whoever was using it has the error from their query.
    return pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  /** Gives `goodbye` a moment, and then cuts what is left. */
  async close(goodbye: Promise<unknown>, ms = 1000): Promise<void> {
    await settlesIn(ms, goodbye);
    for (const socket of this.#sockets) socket.destroy();
  }
}

function adviceFor(code: string | undefined, schema: string): string {
  if (code === '42501') {
    return ` The role must own the schema ${schema}, or be allowed to make it: CREATE SCHEMA ${schema} AUTHORIZATION <role>.`;
  }
  return /CERT|UNABLE_TO_VERIFY/.test(code ?? '')
    ? " Here sslmode checks the server's certificate. Name its authority's file in the URL, as sslrootcert."
    : '';
}

/** Never with the URL, which may hold a password. */
export function databaseError(cause: unknown, schema = 'rolechart'): RolechartError {
  if (cause instanceof RolechartError) return cause;
  const { message, code } = recordError(cause);
  return new StoreError('store', `PostgreSQL failed: ${message || code}.${adviceFor(code, schema)}`, { cause });
}
