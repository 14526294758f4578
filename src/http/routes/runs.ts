import { z } from 'zod';
import type { RunRecord } from '../../runtime/api/runs.ts';
import { download } from '../download.ts';
import type { History } from '../history.ts';
import { notFound } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { isAtRest, ServedRun } from '../run.ts';
import { stateOf, threadRoutes } from './common.ts';
import { Artifact, Paging, Run, RunStatus, RunSummary, Waiting } from './schemas.ts';

const PATH = '/runs/{id}';

const find = (call: Call): Promise<ServedRun> => ServedRun.find(call, call.param('id'));

async function recordOf(run: ServedRun): Promise<RunRecord> {
  const record = await run.record();
  if (!record) throw notFound('run', run.id);
  return record;
}

const summaryOf = ({ id, name, status, createdAt, updatedAt }: RunRecord) => ({
  id,
  workflow: name,
  status,
  createdAt,
  updatedAt,
});

async function viewOf(run: ServedRun, known?: History): Promise<z.output<typeof Run>> {
  const history = known ?? (await run.history());
  const { ended } = history;
  return {
    ...summaryOf(await recordOf(run)),
    status: ended?.status ?? 'active',
    ...(ended?.status === 'done' ? { output: ended.output } : ended && { error: run.shown.error(ended.error) }),
    ...stateOf(run, history),
  };
}

export const StartBody = z.strictObject({
  input: z.unknown().optional(),
  from: z.string().max(256).optional().describe('For a workflow with a folder: a run whose files it begins with.'),
});

export const runRoutes: Route[] = [
  route({
    id: 'startRun',
    method: 'POST',
    path: '/workflows/{workflow}/runs',
    summary: 'Start a run.',
    query: Waiting,
    body: StartBody,
    result: Run,
    status: 201,
    keyed: true,
    async handle(call) {
      const workflow = call.service.workflows.get(call.param('workflow'));
      if (!workflow) throw notFound('workflow', call.param('workflow'));
      const run = ServedRun.keyed(call, workflow, call.key);
      if (call.query.wait) call.holdOpen();
      await run.start({ input: call.body.input, under: 'input', from: call.body.from });
      return viewOf(run, call.query.wait ? await run.until(isAtRest) : undefined);
    },
  }),
  route({
    id: 'listRuns',
    method: 'GET',
    path: '/runs',
    summary: "List the caller's runs, the newest first.",
    query: Paging.extend({ workflow: z.string().max(100).optional(), status: RunStatus.optional() }),
    result: z.object({ runs: z.array(RunSummary), total: z.int() }),
    async handle({ service, caller: { owner }, query: { workflow: name, ...filter } }) {
      const { runs, total } = await service.runs.store.list({ ...filter, name, owner, kind: 'workflow' });
      return { runs: runs.map(summaryOf), total };
    },
  }),
  route({
    id: 'getRun',
    method: 'GET',
    path: PATH,
    summary: 'Read a run.',
    query: Waiting,
    result: Run,
    async handle(call) {
      const run = await find(call);
      if (call.query.wait) call.holdOpen();
      return viewOf(run, call.query.wait ? await run.until(isAtRest) : undefined);
    },
  }),
  route({
    id: 'cancelRun',
    method: 'POST',
    path: `${PATH}/cancel`,
    summary: 'Cancel a run. One that has ended stays as it is.',
    result: Run,
    async handle(call) {
      const run = await find(call);
      await run.cancel();
      return viewOf(run, await run.until(() => false));
    },
  }),
  ...threadRoutes({
    name: 'Run',
    path: PATH,
    find,
    async record(call) {
      const run = await find(call);
      return [run, await recordOf(run)];
    },
  }),
  route({
    id: 'listRunArtifacts',
    method: 'GET',
    path: `${PATH}/artifacts`,
    summary: "List the files in a run's folder.",
    query: Paging,
    result: z.object({ artifacts: z.array(Artifact), total: z.int() }),
    async handle(call) {
      const { offset, limit } = call.query;
      const all = await (await find(call)).folder.list();
      return { artifacts: all.slice(offset, offset + limit), total: all.length };
    },
  }),
  route({
    id: 'downloadRunArtifact',
    method: 'GET',
    path: `${PATH}/artifacts/{artifactId}`,
    summary: 'Download one of them.',
    result: 'application/octet-stream',
    handle: async (call) => download((await find(call)).folder, call.param('artifactId'), call.request),
  }),
];
