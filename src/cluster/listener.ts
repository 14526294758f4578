import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { Topic, Watchers } from '../runtime/store/watchers.ts';
import { Connections, loadPg, PATIENCE_MS, RETRY_MS } from './connection.ts';
import { CHANNEL } from './format.ts';

/** Passes the database's notifications on to the watchers, over a connection of its own, from first use until closed. */
export class Listener {
  readonly #url: string;
  readonly #watchers: Watchers;
  #current:
    | { readonly stop: AbortController; readonly done: Promise<void>; readonly connections: Connections }
    | undefined;

  constructor(url: string, watchers: Watchers) {
    this.#url = url;
    this.#watchers = watchers;
  }

  start(): void {
    if (this.#current) return;
    const [stop, connections] = [new AbortController(), new Connections(this.#url)];
    this.#current = { stop, connections, done: this.#keepListening(connections, stop.signal) };
  }

  async close(): Promise<void> {
    const current = this.#current;
    this.#current = undefined;
    current?.stop.abort();
    await current?.connections.close(current.done);
  }

  async #keepListening(connections: Connections, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The store's queries hit the same error, and report it.
      await this.#listen(connections, signal).catch(() => {});
      await setTimeout(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  async #listen(connections: Connections, signal: AbortSignal): Promise<void> {
    const client = new (await loadPg()).Client({ ...connections.config, query_timeout: PATIENCE_MS });
    client.on('error', () => {});
    client.on('notification', ({ payload = '' }) => {
      const space = payload.indexOf(' ');
      this.#watchers.notify(payload.slice(space + 1), payload.slice(0, space) as Topic);
    });
    try {
      await client.connect();
      await client.query(`LISTEN ${CHANNEL}`);
      // Nothing is kept for a listener that was away.
      this.#watchers.notifyAll();
      await once(client, 'end', { signal });
    } finally {
      await client.end();
    }
  }
}
