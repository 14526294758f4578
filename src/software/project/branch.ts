import { UsageError } from '../../runtime/api/errors.ts';
import { git } from './git.ts';

/** Git cannot have both `a` and `a/b`. */
async function branchInTheWay(dir: string, name: string): Promise<string | undefined> {
  const names = (await git(dir, ['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads'])).split('\n');
  return names.find((other) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`));
}

export async function assertNewBranch(dir: string, name: string): Promise<void> {
  const checked = name.startsWith('-')
    ? ''
    : await git(dir, ['check-ref-format', '--branch', name], { answers: [128] });
  if (checked.trim() !== name) throw new UsageError('invalid_input', `Git takes no branch named "${name}".`);
  const other = await branchInTheWay(dir, name);
  if (other) throw new UsageError('invalid_input', `There is a branch ${other} already. Name a new one.`);
}
