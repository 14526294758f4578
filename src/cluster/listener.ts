import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { Topic, Watchers } from '../runtime/store/watchers.ts';
import { configOf, loadPg, RETRY_MS } from './connection.ts';
import { CHANNEL } from './format.ts';

/** Passes the database's notifications on to the watchers, over a connection of its own, from first use until closed. */
export class Listener {
  readonly #url: string;
  readonly #watchers: Watchers;
  #current: { readonly stop: AbortController; readonly done: Promise<void> } | undefined;

  constructor(url: string, watchers: Watchers) {
    this.#url = url;
    this.#watchers = watchers;
  }

  start(): void {
    if (this.#current) return;
    const stop = new AbortController();
    this.#current = { stop, done: this.#keepListening(stop.signal) };
  }

  async close(): Promise<void> {
    const current = this.#current;
    this.#current = undefined;
    current?.stop.abort();
    await current?.done;
  }

  async #keepListening(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The store's queries meet the same fault, and report it.
      await this.#listen(signal).catch(() => {});
      await setTimeout(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  async #listen(signal: AbortSignal): Promise<void> {
    const client = new (await loadPg()).Client(configOf(this.#url));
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
