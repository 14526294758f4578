import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Command, Frame } from '../protocol.ts';
import { Story } from './story.ts';

export const STOPPED = 'Rolechart has stopped. This is the last that it sent.';

export async function fetchText(path: string, signal?: AbortSignal): Promise<string> {
  const response = await fetch(path, { signal }).catch(() => Promise.reject(new Error(STOPPED)));
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** A slow answer is asked for less often, so that an open page takes little of its server's time. */
const IDLE_FACTOR = 10;

interface Loaded<Value> {
  readonly value?: Value;
  readonly fault?: string;
  /** The value is that of an earlier path. */
  readonly isStale?: boolean;
}

/** Loads again when `version` changes, or with `everyMs` all the time. */
export function useJson<Value>(path: string, { everyMs = 0, version = '' } = {}): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value> & { path?: string }>({});
  useEffect(() => {
    const controller = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const load = async (): Promise<void> => {
      const start = performance.now();
      const outcome = await fetchText(path, controller.signal).then(
        (text) => ({ value: JSON.parse(text) as Value, fault: undefined }),
        ({ message }: Error) => ({ fault: message }),
      );
      if (controller.signal.aborted) return;
      setLoaded((before) => ({ ...before, ...outcome, path }));
      if (everyMs === 0 || outcome.fault === STOPPED) return;
      timer = setTimeout(load, Math.max(everyMs, IDLE_FACTOR * (performance.now() - start)));
    };
    void load();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [path, everyMs, version]);
  return { ...loaded, isStale: loaded.path !== path };
}

/** After a command, the next turn or question takes its place under the pointer. */
const SETTLE_MS = 600;

/** The socket of one run, and all that has come on it. */
export class Connection {
  story = new Story();
  /** The latest of each. */
  told: Omit<Frame, 'events'> = {};
  isClosed = false;
  /** A command has just been sent, so no other is taken. */
  isSettling = false;
  readonly #socket: WebSocket;
  readonly #redraw: () => void;
  #clockAhead = 0;

  constructor(runId: string, redraw: () => void) {
    this.#redraw = redraw;
    this.#socket = new WebSocket(`ws://${location.host}${location.pathname}events?run=${encodeURIComponent(runId)}`);
    this.#socket.onmessage = ({ data }) => {
      const { events = [], ...rest }: Frame = JSON.parse(data);
      if (rest.dropped !== undefined) this.story = new Story(rest.dropped);
      if (rest.now !== undefined) this.#clockAhead = rest.now - Date.now();
      this.told = { ...this.told, ...rest };
      for (const event of events) this.story.add(event);
      redraw();
    };
    this.#socket.onclose = () => {
      this.isClosed = true;
      redraw();
    };
  }

  get takesCommands(): boolean {
    return this.told.commands === true && !this.isClosed;
  }

  /** By the system's clock. */
  get now(): number {
    return Date.now() + this.#clockAhead;
  }

  /** A double click is one command, however slow it is. */
  send(click: UIEvent, commands: readonly Command[]): void {
    if (this.isSettling || click.detail > 1) return;
    for (const command of commands) this.#socket.send(JSON.stringify(command));
    this.told = { ...this.told, refused: undefined };
    this.isSettling = true;
    this.#redraw();
    setTimeout(() => {
      this.isSettling = false;
      this.#redraw();
    }, SETTLE_MS);
  }

  close(): void {
    this.#socket.onclose = null;
    this.#socket.close();
  }
}

/** Draws again at the next frame, however often it is called until then. */
export function useRedraw(): () => void {
  const [, setCount] = useState(0);
  return useMemo(() => {
    let isDue = false;
    return () => {
      if (isDue) return;
      isDue = true;
      requestAnimationFrame(() => {
        isDue = false;
        setCount((count) => count + 1);
      });
    };
  }, []);
}

export function useConnection(runId: string): Connection {
  const redraw = useRedraw();
  const connection = useMemo(() => new Connection(runId, redraw), [runId]);
  useEffect(() => () => connection.close(), [connection]);
  return connection;
}
