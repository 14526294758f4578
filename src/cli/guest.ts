import { Console } from 'node:console';

/**
 * Wraps a command that loads a user's module. What the module logs goes to standard error, and so stays out of
 * the result. A pool, a server or a timer that it has opened does not keep the process alive.
 */
export function withGuest<Given extends unknown[]>(
  action: (...given: Given) => Promise<void>,
): (...given: Given) => Promise<void> {
  return (...given) => {
    globalThis.console = new Console(process.stderr);
    // After a failure has been reported, and all that was written has gone out.
    const leave = (): unknown => process.stdout.write('', () => process.stderr.write('', () => process.exit()));
    return action(...given).finally(() => setImmediate(leave));
  };
}
