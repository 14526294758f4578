import { existsSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

const PID_NAMESPACE = '/proc/self/ns/pid';

/** Where this process's id means this process. Containers that share a file do not share their ids. */
const PLACE = `${hostname()} ${existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ''} `;

export const THIS_PROCESS = `${PLACE}${process.pid}`;

/** Whether the holder of a lease is known to be gone, so that nobody need wait for the lease to run out. */
export function hasDied(holder: string | null): boolean {
  if (!holder?.startsWith(PLACE)) return false;
  try {
    // Signal 0 sends nothing: it only asks whether the process is there.
    return !process.kill(Number(holder.slice(PLACE.length)), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
