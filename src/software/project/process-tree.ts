import { execa } from 'execa';

/** The groups of all that descends from the group `leader`. A test runner's workers and servers often have their own. */
async function groupsUnder(leader: number): Promise<Set<number>> {
  const { stdout = '' } = await execa('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'pgid='], { reject: false });
  const processes = [...stdout.matchAll(/(\d+) +(\d+) +(\d+)/g)].map(([, pid, parent, group]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
  }));
  // A set's loop also visits what is added during it.
  const tree = new Set(processes.filter(({ group }) => group === leader));
  for (const { pid } of tree) for (const each of processes) if (each.parent === pid) tree.add(each);
  return new Set([leader, ...[...tree].map(({ group }) => group)]);
}

/** `leader` must have a session of its own, so that no group under it can hold a process of someone else's. */
export async function killTree(leader: number): Promise<void> {
  for (const group of await groupsUnder(leader)) {
    try {
      process.kill(-group, 'SIGKILL');
    } catch {
      // The whole group has ended already.
    }
  }
}
