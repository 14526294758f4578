import { z } from 'zod';
import {
  type Answer,
  type Investigating,
  isOutOfRounds,
  type News,
  type Plan,
} from '../../../machines/software/investigate.ts';
import { type Baseline, failedBefore, isRefused, type Project } from '../../../machines/software/types.ts';
import { readJson } from '../../model/json-reply.ts';
import { runTool } from '../../roles/agent/run-tool.ts';
import { agent } from '../../roles/agent.ts';
import { actionScopeOf } from '../../roles/scope.ts';
import { ModelError, OutputError } from '../../runtime/api/errors.ts';
import type { ModelReply } from '../../runtime/api/model.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import type { Invocation } from '../../runtime/core/invocation.ts';
import { asText, fenced } from '../project/format.ts';
import { git } from '../project/git.ts';
import { guidesFor } from '../project/guides.ts';
import { listed } from '../project/run-tests.ts';
import { listFiles, listing } from '../project/search.ts';
import { readTaskList } from '../project/task-list.ts';
import { clip, instructions, paragraphs, sections } from '../prompt.ts';
import { toolsFor } from '../tools/index.ts';
import { briefing, documentsOf, io, prose, requestOf, testFailureOf } from './common.ts';
import { acceptPlan, PlannedFile } from './plan-change.ts';
import { withLeave } from './watch-files.ts';

const INVESTIGATE = instructions('investigate');

const LAYOUT_CHARS = 900;
const NO_MORE_TOOLS = 'No more tools can be called. End now with the JSON object.';
/** With these no later call can do better. */
const FATAL = ['git', 'file_edited', 'test_command', 'sandbox_unavailable', 'file_system'];

type LoopScope = ActionScope<Investigating>;

function testRules({ editTests, interactive, runTests }: Project): string {
  const may = 'You may add to an existing test file, and change a test where the request changes what it asserts.';
  const old = editTests || interactive ? may : 'Existing tests may not be changed.';
  return runTests ? `${old} A tester adds tests if you add none.` : old;
}

/** The reviewers judge a file against its task, so the Engineer must know the tasks. */
async function tasksOf(project: Project): Promise<string> {
  const { files } = await readTaskList(project);
  const tasks = [...files.values()].filter(({ description }) => description);
  return clip(asText(tasks.map(({ path, description }) => [path, description])), project.limits.promptChars / 12);
}

async function opening(scope: LoopScope): Promise<News> {
  const { work } = scope.input;
  const { project } = work;
  const files = await listFiles(project);
  const request = requestOf(scope);
  const guides = guidesFor(
    project,
    files.filter((path) => request.includes(path)),
  );
  const log = ['log', '-4', '--no-merges', '--no-show-signature', '--format=%<(72,trunc)%s'];
  const subjects = project.head ? (await git(project.dir, log)).replace(/ +$/gm, '').trim() : '';
  const failed = failedBefore(work);
  const failing = Object.values(work.baseline ?? {}).filter(({ passed }) => !passed);
  const unexplained = failing.filter(({ failures }) => !failures);
  const why = ({ reason }: Baseline = { passed: false }): string => (reason ? `\n${fenced(reason)}` : '');
  const text = paragraphs(
    briefing(scope, project, await documentsOf(project)),
    guides.text,
    sections({
      Tasks: project.job === 'change' && project.id !== null && (await tasksOf(project)),
      Layout: listing(files, LAYOUT_CHARS),
      'Recent commits': subjects,
      Tests: paragraphs(
        testRules(project),
        failed.length > 0
          ? `These fail already. Repair them too, or if they have nothing to do with the work, put "unrelated": true in your answer.\n${listed(failed, 3)}${why(failing.find(({ failures }) => failures))}`
          : '',
        ...unexplained.map((each) => `The tests or the check fail already, and must pass in the end.${why(each)}`),
      ),
    }),
  );
  return { text, guides: guides.paths };
}

export async function briefEngineer(scope: LoopScope): Promise<News> {
  const { work, conversation, todos } = scope.input;
  const start = conversation.lines.length === 0 ? await io(scope, 'read', () => opening(scope)) : { text: '' };
  const failure = testFailureOf(scope);
  const news =
    todos.length > 0
      ? {
          'A review found these. Mend them, or say why they are wrong': asText(
            todos.map(({ file, todo }) => [file, todo]),
          ),
        }
      : {
          'The tests failed':
            failure &&
            `${failure}\n\nRepair that without undoing the work. If only old failures are left and they are unrelated, answer with "unrelated": true.`,
          'The user sent the diff back': !failure && conversation.lines.length > 0 && work.feedback?.at(-1),
        };
  return { ...start, text: paragraphs(start.text, sections(news)) };
}

const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value ?? undefined);

const Proposal = z
  .object({
    steps: z.array(prose).max(20).default([]),
    files: z
      .array(PlannedFile.extend({ needs: PlannedFile.shape.needs.default([]) }))
      .max(40)
      .default([]),
    commitMessage: optional(z.string().trim().max(4000)),
    blocked: optional(z.string().trim()),
    unrelated: optional(z.boolean()),
  })
  .refine(({ steps, blocked }) => steps.length > 0 || blocked, 'It needs "steps".');

function answerOf(reply: ModelReply, mayCall: boolean): Answer {
  const { toolCalls: calls, echo } = reply;
  if (calls.length > 0 && mayCall) return { text: reply.text, calls, echo };
  // Some servers refuse a message with no text.
  const said = { text: reply.text || '(no text)', calls: [], echo: calls.length > 0 ? undefined : echo };
  try {
    return { ...said, plan: readJson(Proposal, reply).value };
  } catch (error) {
    if (!(error instanceof OutputError)) throw error;
    return { ...said, problem: error.message };
  }
}

export async function callModel(scope: LoopScope): Promise<Answer> {
  const { lines } = scope.input.conversation;
  const isLast = isOutOfRounds(scope.input);
  const tools = toolsFor(scope.input, '').map(({ spec }) => spec);
  const messages = isLast ? [...lines, { role: 'user', content: NO_MORE_TOOLS } as const] : lines;
  try {
    const reply = await scope.model.call(messages, {
      system: INVESTIGATE,
      tools,
      toolChoice: isLast ? 'none' : undefined,
    });
    return answerOf(reply, !isLast);
  } catch (error) {
    if (!(error instanceof ModelError && error.code === 'bad_tool_arguments')) throw error;
    return { text: '(a call that could not be read)', calls: [], problem: error.message };
  }
}

/** Whether the round before made the same call, with nothing in between that could change its result. */
function isRepeated({ conversation, calls }: Investigating): boolean {
  const made = conversation.lines.flatMap((line) => ('toolCalls' in line && line.toolCalls) || []);
  const [previous, current] = made
    .slice(0, made.length - calls.length + 1)
    .slice(-2)
    .map((call) => JSON.stringify([call.name, call.arguments]));
  return previous === current;
}

/** Runs the next call as an agent would, so that hooks, approvals and events are the same. */
export async function runNextTool(invocation: Invocation, input: Investigating): Promise<News> {
  const scope = actionScopeOf(invocation, 'UseTool', input);
  const [call] = input.calls as [Investigating['calls'][number]];
  let learned: News | undefined;
  const tools = toolsFor(input, requestOf(scope), (news) => {
    learned = news;
  });
  try {
    const { result, more } = await runTool(invocation, agent({ name: 'Engineer', tools }), call, () => ({
      ...learned,
      text: undefined,
    }));
    return { ...more, text: result, wasted: isRepeated(input) };
  } catch (error) {
    const { code = '', message } = error as { code?: string; message: string };
    if (FATAL.includes(code) || invocation.ended) throw error;
    return { text: `Error: ${message}`, wasted: true };
  }
}

export async function checkPlan(scope: ActionScope<Investigating & { proposal: Plan }>): Promise<News> {
  const { proposal, tasks: made } = scope.input;
  const work = await withLeave(
    scope,
    scope.input.work,
    requestOf(scope),
    proposal.files.filter(({ action }) => action === 'write'),
  );
  const outcome = await acceptPlan(scope, work, proposal, made);
  const { answers } = work;
  if (isRefused(outcome)) {
    return {
      text: sections({ 'Your last plan was refused': outcome.failure.message }),
      ...outcome,
      update: { answers },
    };
  }
  const update = {
    answers,
    written: { ...work.written, ...outcome.written },
    unrelated: proposal.unrelated ?? work.unrelated,
    // That of a repair would speak of the repair alone.
    commitMessage:
      work.tests === 'failed' && (work.commitMessage || work.project.job === 'build')
        ? work.commitMessage
        : proposal.commitMessage || work.commitMessage,
  };
  return { text: outcome.plan ?? '', tasks: outcome.tasks, update };
}
