import { Console } from 'node:console';
import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { recordError } from '../runtime/api/errors.ts';
import type { Model } from '../runtime/api/model.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { wrongUsage } from './exit.ts';
import { pagesClosed } from './watch.ts';

/**
 * Wraps a command that loads a user's module. What the module logs goes to standard error, and so stays out of
 * the result. A pool, a server or a timer that it has opened does not keep the process alive.
 */
export function withUserModule<Given extends unknown[]>(
  action: (...given: Given) => Promise<void>,
): (...given: Given) => Promise<void> {
  return (...given) => {
    globalThis.console = new Console(process.stderr);
    // After a failure has been reported, and all that was written has gone out.
    const leave = (): unknown => process.stdout.write('', () => process.stderr.write('', () => process.exit()));
    return action(...given).finally(() => void pagesClosed().then(() => setImmediate(leave)));
  };
}

export interface LoadedModule {
  /** Absolute. */
  readonly path: string;
  /** Each definition once, under whatever names it is exported. */
  readonly roles: readonly Role[];
  readonly workflows: readonly AnyWorkflow[];
  /** Its export `model`, which takes the place of the model flags. */
  readonly model: Model | undefined;
  readonly default: unknown;
  readonly exports: Readonly<Record<string, unknown>>;
}

/** TypeScript has `./clerk.js` stand for `clerk.ts`, and Node does not. */
function missesCompiledFile(error: unknown): boolean {
  const url = String(Object(error).url);
  return /^file:.*\.[cm]?js$/.test(url) && existsSync(new URL(url.replace(/js$/, 'ts')));
}

/** Node 20 runs no TypeScript, and later versions run only what needs no compiling. */
const needsLoader = (path: string, error: unknown): boolean =>
  /\.[cm]?tsx?$/.test(path) &&
  (/^ERR_UNKNOWN_FILE_EXTENSION$|^ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX$/.test(recordError(error).code ?? '') ||
    missesCompiledFile(error));

async function importWithTsx(path: string): Promise<Record<string, unknown>> {
  let loader: string;
  try {
    loader = createRequire(path).resolve('tsx');
  } catch {
    throw new Error(`Node ${process.version} cannot run it. Run "npm install -D tsx" in its project, or compile it.`);
  }
  // Not its API: `resolve` would give that as CommonJS, which cannot register the hooks for ES modules.
  await import(pathToFileURL(loader).href);
  // Node remembers that the plain URL failed.
  return import(`${pathToFileURL(path).href}?tsx`);
}

/** Imports a user's module, which runs its code. Every failure is a usage error that names the file. */
export async function loadModule(given: string): Promise<LoadedModule> {
  const path = resolve(given);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw wrongUsage(`There is no file ${path}.`);
  const exports: Record<string, unknown> = await import(pathToFileURL(path).href)
    .catch((error) => (needsLoader(path, error) ? importWithTsx(path) : Promise.reject(error)))
    .catch((error) => {
      throw wrongUsage(`${given} cannot be loaded. ${recordError(error).message}`);
    });
  const values = [...new Set(Object.values(exports))];
  const ofKind = (kind: string): unknown[] => values.filter((value) => Object(value).kind === kind);
  return {
    path,
    roles: ofKind('role') as Role[],
    workflows: ofKind('workflow') as AnyWorkflow[],
    model: typeof Object(exports.model).call === 'function' ? (exports.model as Model) : undefined,
    default: exports.default,
    exports,
  };
}
