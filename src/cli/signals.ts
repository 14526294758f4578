import { EXIT } from './exit.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** npm and other launchers pass on a Ctrl-C that the terminal has sent here too. */
const ECHO_MS = 500;

/** Calls `stop` at the first Ctrl-C, SIGTERM or SIGHUP. A second one ends the process. Returns how to stop listening. */
export function onInterrupt(stop: () => void): () => void {
  let firstAt: number | undefined;
  const listener = (): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      stop();
    } else if (performance.now() - firstAt > ECHO_MS) {
      process.exit(EXIT.interrupted);
    }
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  return () => {
    // An echo that came after the listener had gone would end the process before it has said why.
    if (firstAt === undefined) for (const signal of SIGNALS) process.off(signal, listener);
  };
}
