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

/**
 * What to throw when the import of an optional peer has failed. `purpose` completes "… is needed for".
 * Write `await import()` in the `try` itself: anywhere else, a bundler refuses to build without the package.
 */
export function missingPackage(name: string, purpose: string, cause: unknown): unknown {
  // The second is what `require` and bundlers throw.
  if (!['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'].includes(Object(cause).code)) return cause;
  return new UsageError('missing_package', `The package ${name} is needed for ${purpose}. Run: npm install ${name}`, {
    cause,
  });
}
