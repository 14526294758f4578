import { randomUUID } from 'node:crypto';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { digest } from '../runtime/base/json.ts';
import type { Folder } from './folders.ts';
import type { History } from './history.ts';
import { isSoftwareTeam, withFolder, worksInFolder } from './inputs.ts';
import { badField, checked, notFound, Refusal } from './problems.ts';
import { tooMany } from './quota.ts';
import { Thread, type Visit } from './thread.ts';

export interface Start {
  readonly input: unknown;
  /** Where the input lay in the request. */
  readonly under: string;
  /** An earlier run, whose files this one begins with. */
  readonly from?: string;
  /** Put into its folder before it starts. */
  readonly uploads?: readonly { readonly path: string; readonly bytes: Uint8Array }[];
  /** What a protocol keeps with the run. */
  readonly note?: unknown;
}

/** The same key gives the same id, for one owner and one name. With no key, the id is new. */
export const keyedId = (owner: string, name: string, key: string | undefined): string =>
  key === undefined ? randomUUID() : digest(JSON.stringify([owner, name, key]));

export const isAtRest = ({ ended, waits }: History): boolean => ended !== undefined || waits.length > 0;

export class ServedRun extends Thread<AnyWorkflow> {
  static keyed(visit: Visit, workflow: AnyWorkflow, key: string | undefined): ServedRun {
    return new ServedRun(visit, workflow, keyedId(visit.caller.owner, workflow.name, key));
  }

  static async find(visit: Visit, id: string): Promise<ServedRun> {
    const { service, caller } = visit;
    const record = await service.runs.store.get(id);
    const isOwn = record?.owner === caller.owner && record.kind === 'workflow';
    const workflow = isOwn && service.workflows.get(record.name);
    if (!workflow) throw notFound('run', id);
    return new ServedRun(visit, workflow, id);
  }

  get folder(): Folder {
    return this.service.folder(this.id);
  }

  /** The input as the workflow will get it, or a refusal that names the field. */
  #checkInput(given: unknown, under: string): unknown {
    const input = worksInFolder(this.definition) ? withFolder(given, this.folder.dir, under) : given;
    checked(this.definition.input, input, under);
    return input;
  }

  /** Starting it again with the same input changes nothing. */
  async start({ input: given, under, from, uploads = [], note }: Start): Promise<void> {
    const { id, owner, service, definition } = this;
    const input = this.#checkInput(given, under);
    await service.inTurn(`runs of ${owner}`, async () => {
      if (!(await this.record())) {
        await this.#admit(from);
        for (const { path, bytes } of uploads) await this.folder.upload(path, bytes, service.settings.limits.uploads);
      }
      // The top of `meta` is shared with other parts of the product, so nothing of a caller's goes there.
      const meta = note === undefined ? undefined : { http: note };
      await service.system.start(definition, input, { id, owner, meta, context: this.visit.caller.context }).ready;
    });
  }

  cancel(): Promise<void> {
    return this.service.system.open(this.definition, this.id, { owner: this.owner }).cancel();
  }

  async #admit(from: string | undefined): Promise<void> {
    const { owner, service, definition } = this;
    const { runs: limit } = service.settings.limits;
    const { total } = await service.runs.store.list({ owner, kind: 'workflow', status: 'active', limit: 1 });
    if (total >= limit) throw tooMany(limit, 'unfinished runs');
    if (!worksInFolder(definition)) {
      if (from !== undefined) throw badField('from', `${definition.name} does not work on files`);
      return;
    }
    const earlier = from === undefined ? undefined : await ServedRun.find(this.visit, from);
    if ((await earlier?.record())?.status === 'active') {
      throw new Refusal('conflict', `The run "${from}" has not ended.`);
    }
    await this.folder.prepare({ from: earlier?.folder, repository: isSoftwareTeam(definition) });
  }
}
