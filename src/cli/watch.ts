import type { LocalPage } from '../inspect/loopback.ts';
import type { SystemOptions } from '../runtime/env/env.ts';
import type { System } from '../runtime/system.ts';
import type { WatchFlags } from './flags.ts';
import { onInterrupt } from './signals.ts';

let closed: Promise<void> = Promise.resolve();

/** Resolves once no page that `watched` has opened is left. */
export const pagesClosed = (): Promise<void> => closed;

/**
 * Makes a system with the pages that the flags ask for, and prints their URLs. Ctrl-C closes them. Once a role has
 * worked they outlast the system, since a short run would be over before anybody had looked.
 */
export async function watched(
  { view, viewPort, inspect, inspectPort, inspectText }: WatchFlags,
  make: (options: Pick<SystemOptions, 'inspect' | 'inspectText'>) => System,
): Promise<System> {
  if (!view && !inspect) return make({});
  const { startInspector, startViewer } = await import('../inspect/index.ts');
  const pages = new Map<string, LocalPage>();
  let onClosed: () => void;
  closed = new Promise((resolve) => {
    onClosed = resolve;
  });
  const close = (): void => {
    for (const page of pages.values()) void page.close();
    pages.clear();
    onClosed();
    stopListening();
  };
  const stopListening = onInterrupt(close);
  let system: System | undefined;
  try {
    const inspector = inspect ? await startInspector({ port: inspectPort }) : undefined;
    if (inspector) pages.set('Stately inspector', inspector);
    system = make(inspector ? { inspect: inspector.inspect, inspectText } : {});
    if (view) pages.set('Viewer', await startViewer(system, { port: viewPort }));
  } catch (error) {
    close();
    await system?.stop();
    throw error;
  }
  const listing = (): string => [...pages].map(([name, { url }]) => `${name}: ${url}\n`).join('');
  process.stderr.write(listing());
  let worked = false;
  system.events$.subscribe({
    next({ type }) {
      worked ||= type.startsWith('turn.');
    },
    complete() {
      if (!worked) close();
      // Below the result, which the command prints next.
      else setImmediate(() => pages.size > 0 && process.stderr.write(`\n${listing()}Open until Ctrl-C.\n`));
    },
  });
  return system;
}

/** For a command whose work is done, or is only to show the page. */
export async function showUntilInterrupted(
  page: LocalPage,
  output: NodeJS.WritableStream = process.stdout,
): Promise<void> {
  await new Promise<void>((resolve) => {
    onInterrupt(resolve);
    output.write(`Viewer: ${page.url}\nOpen until Ctrl-C.\n`);
  });
  await page.close();
}
