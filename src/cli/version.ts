import { createRequire } from 'node:module';

/** By the package's own name, since the path from here differs between `src/` and `dist/`. */
export const version = (): string => createRequire(import.meta.url)('rolechart/package.json').version;
