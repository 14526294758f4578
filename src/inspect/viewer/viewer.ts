import { UsageError } from '../../runtime/api/errors.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { Definition } from '../../runtime/api/runs.ts';
import { matching } from '../../runtime/runs/ref.ts';
import type { Store } from '../../runtime/store/store.ts';
import { RoleSystem, type System } from '../../runtime/system.ts';
import type { Drawable } from '../charts/draw.ts';
import type { LocalPage, PageOptions } from '../loopback.ts';
import { LiveSource } from './live.ts';
import { serveViewer } from './serve.ts';
import { type DefinitionOf, notThere, StoreSource } from './stored.ts';

export interface ViewRunOptions extends PageOptions {
  /** The workflow or role that was run. A store holds no charts, so without it states are shown only by name. */
  readonly definition?: Role | Drawable;
}

/** Serves a page that shows all that the system does from now on, and its store. It stays open when the system stops. */
export async function startViewer(system: System, options: PageOptions = {}): Promise<LocalPage> {
  if (!(system instanceof RoleSystem)) {
    throw new UsageError('invalid_argument', 'startViewer() takes a system, as createSystem() makes.');
  }
  return serveViewer(new LiveSource(system), options);
}

/** Serves a page that steps through a stored run or conversation, and follows it if it goes on. It only reads. */
export async function viewRun(store: Store, runId: string, options: ViewRunOptions = {}): Promise<LocalPage> {
  const { definition } = options;
  const record = await store.get(runId);
  if (!record) throw notThere(runId);
  if (definition) matching({ id: runId, definition: definition as Definition }, record);
  return serveViewer(new StoreSource(store, async () => definition, runId), options);
}

/** Like `viewRun`, with a list of all the store's runs. */
export const viewStore = (store: Store, definitionOf: DefinitionOf, options: PageOptions = {}): Promise<LocalPage> =>
  serveViewer(new StoreSource(store, definitionOf), options);
