import { UsageError } from '../api/errors.ts';

/** Loads an optional peer, or says what to install. `purpose` completes "… is needed for". */
export async function importOptional<Module>(
  name: string,
  purpose: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    throw new UsageError('missing_package', `The package ${name} is needed for ${purpose}. Run: npm install ${name}`, {
      cause,
    });
  }
}
