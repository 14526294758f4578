import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Definition, RunRecord } from '../../runtime/api/runs.ts';
import { companionIdOf } from '../../runtime/store/companion.ts';
import { readForm } from '../body.ts';
import { conversationId } from '../conversation.ts';
import { download } from '../download.ts';
import type { Artifact as File } from '../folders.ts';
import { badField, notFound, Refusal } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { keyedId } from '../run.ts';
import { Artifact, Paging, pagination, Request, Step, Task } from './schemas.ts';
import { type Progress, roleSteps, workflowSteps } from './steps.ts';

const TASKS = '/ap/v1/agent/tasks';
const TASK = `${TASKS}/{task_id}`;

const artifactOf = ({ id, path, uploaded }: File): Artifact => ({
  artifact_id: id,
  agent_created: !uploaded,
  file_name: posix.basename(path),
  relative_path: path.slice(0, path.lastIndexOf('/') + 1),
});

const offsetOf = ({ current_page, page_size }: Paging): number => (current_page - 1) * page_size;

const pageOf = <Item>(items: Item[], paging: Paging): Item[] =>
  items.slice(offsetOf(paging)).slice(0, paging.page_size);

const paginationOf = (total: number, paging: Paging) => ({
  total_items: total,
  total_pages: Math.ceil(total / paging.page_size),
  ...paging,
});

/** Agent Protocol v1. */
export function agentProtocolRoutes(agent: Definition): Route[] {
  const ofAgent = { kind: 'role', name: `${agent.name}/task` } as const;
  const recordIdOf = ({ caller }: Call, id: string): string =>
    companionIdOf(agent.kind === 'role' ? conversationId(agent, caller.owner, id) : id);

  function taskOf(call: Call, record: RunRecord) {
    const id = Object(record.meta).http.taskId as string;
    const request = record.input as Request;
    const folder = call.service.folder(id);
    const artifacts = async (): Promise<Artifact[]> => (await folder.list()).map(artifactOf);
    return {
      id,
      folder,
      artifacts,
      steps: () =>
        agent.kind === 'role' ? roleSteps(call, agent, id, request) : workflowSteps(call, agent, id, request),
      view: async () => ({
        task_id: id,
        input: request.input ?? null,
        additional_input: request.additional_input ?? {},
        artifacts: await artifacts(),
      }),
      /** The folder has no history, so its files go with the latest step. */
      async stepViews(steps: Progress[]): Promise<Step[]> {
        const made = (await artifacts()).filter((artifact) => artifact.agent_created);
        return steps.map((step) => ({ task_id: id, ...step, artifacts: step === steps.at(-1) ? made : [] }));
      },
    };
  }

  async function find(call: Call): Promise<ReturnType<typeof taskOf>> {
    const id = call.param('task_id');
    const record = await call.service.runs.store.get(recordIdOf(call, id));
    if (record?.owner !== call.caller.owner || record.name !== ofAgent.name) throw notFound('task', id);
    return taskOf(call, record);
  }

  async function stepsOf(call: Call): Promise<Step[]> {
    const task = await find(call);
    return task.stepViews(await task.steps().list());
  }

  return [
    route({
      id: 'createAgentTask',
      method: 'POST',
      path: TASKS,
      summary: 'Agent Protocol: make a task. Its first step begins the work.',
      body: Request,
      result: Task,
      keyed: true,
      async handle(call) {
        const { service, caller, key, body: input } = call;
        const id = keyedId(caller.owner, ofAgent.name, key);
        const createdAt = service.runs.env.clock.now();
        const record = await service.runs.store.create({
          ...ofAgent,
          id: recordIdOf(call, id),
          owner: caller.owner,
          createdAt,
          input,
          meta: { http: { taskId: id } },
        });
        if (!isDeepStrictEqual(record.input, input)) {
          throw new Refusal('conflict', 'That key was used for another task.');
        }
        return taskOf(call, record).view();
      },
    }),
    route({
      id: 'listAgentTasks',
      method: 'GET',
      path: TASKS,
      summary: "Agent Protocol: list the caller's tasks, the newest first.",
      query: Paging,
      result: z.object({ tasks: z.array(Task), pagination }),
      async handle(call) {
        const { service, caller, query } = call;
        const filter = { ...ofAgent, owner: caller.owner, limit: query.page_size, offset: offsetOf(query) };
        const { runs, total } = await service.runs.store.list(filter);
        const tasks = await Promise.all(runs.map((record) => taskOf(call, record).view()));
        return { tasks, pagination: paginationOf(total, query) };
      },
    }),
    route({
      id: 'getAgentTask',
      method: 'GET',
      path: TASK,
      summary: 'Agent Protocol: read a task.',
      result: Task,
      handle: async (call) => (await find(call)).view(),
    }),
    route({
      id: 'executeAgentTaskStep',
      method: 'POST',
      path: `${TASK}/steps`,
      summary: "Agent Protocol: take a role's turn, or bring a workflow to its next wait or its end.",
      body: Request,
      result: Step,
      keyed: true,
      async handle(call) {
        const task = await find(call);
        return (await task.stepViews([await task.steps().take(call.body, call.key)]))[0] as Step;
      },
    }),
    route({
      id: 'listAgentTaskSteps',
      method: 'GET',
      path: `${TASK}/steps`,
      summary: "Agent Protocol: list a task's steps.",
      query: Paging,
      result: z.object({ steps: z.array(Step), pagination }),
      async handle(call) {
        const steps = await stepsOf(call);
        return { steps: pageOf(steps, call.query), pagination: paginationOf(steps.length, call.query) };
      },
    }),
    route({
      id: 'getAgentTaskStep',
      method: 'GET',
      path: `${TASK}/steps/{step_id}`,
      summary: 'Agent Protocol: read a step.',
      result: Step,
      async handle(call) {
        const step = (await stepsOf(call)).find(({ step_id }) => step_id === call.param('step_id'));
        if (!step) throw notFound('step', call.param('step_id'));
        return step;
      },
    }),
    route({
      id: 'listAgentTaskArtifacts',
      method: 'GET',
      path: `${TASK}/artifacts`,
      summary: "Agent Protocol: list the files in a task's folder.",
      query: Paging,
      result: z.object({ artifacts: z.array(Artifact), pagination }),
      async handle(call) {
        const all = await (await find(call)).artifacts();
        return { artifacts: pageOf(all, call.query), pagination: paginationOf(all.length, call.query) };
      },
    }),
    route({
      id: 'uploadAgentTaskArtifacts',
      method: 'POST',
      path: `${TASK}/artifacts`,
      summary: "Agent Protocol: put a file into a task's folder.",
      result: Artifact,
      upload: true,
      async handle(call) {
        const { service, request } = call;
        const task = await find(call);
        const form = await readForm(request, service.settings.limits);
        const [file, folder] = [form.get('file'), form.get('relative_path') ?? ''];
        if (file === null || typeof file === 'string') throw badField('file', 'expected a file');
        if (typeof folder !== 'string') throw badField('relative_path', 'expected text');
        // Clients give either the folder or the whole path.
        const isWhole = posix.basename(folder) === file.name && !folder.endsWith('/');
        const path = isWhole ? folder : folder ? `${folder}/${file.name}` : file.name;
        const bytes = new Uint8Array(await file.arrayBuffer());
        return service.inTurn(`upload ${task.id}`, async () => {
          await task.steps().admitUpload();
          return artifactOf(await task.folder.upload(path, bytes, service.settings.limits.uploads));
        });
      },
    }),
    route({
      id: 'downloadAgentTaskArtifact',
      method: 'GET',
      path: `${TASK}/artifacts/{artifact_id}`,
      summary: 'Agent Protocol: download a file.',
      result: 'application/octet-stream',
      handle: async (call) => download((await find(call)).folder, call.param('artifact_id'), call.request),
    }),
  ];
}
