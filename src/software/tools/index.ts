import { z } from 'zod';
import type { Investigating, News } from '../../../machines/software/investigate.ts';
import type { Work } from '../../../machines/software/types.ts';
import { type Tool, tool } from '../../roles/tool.ts';
import { recordError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { io } from '../actions/common.ts';
import { chooseSuite, limitsOf, NO_COMMAND, rootSuite, runSuite } from '../actions/suite.ts';
import { watchingFiles } from '../actions/watch-files.ts';
import { timed } from '../project/command-times.ts';
import { isTeamFile } from '../project/documents.ts';
import { guidesFor } from '../project/guides.ts';
import { spelled } from '../project/paths.ts';
import { confinesModel, listed, runCommand, shortened } from '../project/run-tests.ts';
import { paragraphs } from '../prompt.ts';
import { changeFile, overwriting, replacing } from './change.ts';
import { readRange, searchFiles } from './look.ts';

const OUTPUT_CHARS = 8000;

const text = z.string();
const line = z.coerce.number().optional();

async function test(scope: Scope, work: Work): Promise<News> {
  const changed = Object.keys(work.written).filter((path) => !isTeamFile(path));
  const { commands, answers } = await (changed.length > 0 ? chooseSuite(scope, work, changed) : rootSuite(scope, work));
  if (commands.length === 0 && !work.project.checkCommand) {
    return {
      text: changed.length > 0 ? NO_COMMAND : 'Tests are chosen by the changed files, and there are none yet.',
      update: { answers },
    };
  }
  const { passed, report, summary = '', onlyOld, update } = await runSuite(scope, { ...work, answers }, commands);
  // Once there is a change, the question is whether it broke something.
  const isBrief = onlyOld && changed.length > 0 && work.tests !== 'failed';
  return {
    text: isBrief ? paragraphs('Only tests that failed before still fail.', summary) : report,
    update: { answers, ...update, sawFailure: work.sawFailure || !(passed || onlyOld) },
  };
}

async function run(scope: Scope, work: Work, request: string, command: string): Promise<News> {
  const { project } = work;
  const start = async (inner: Scope): Promise<string> => {
    const options = { ...limitsOf(project, inner), confined: await confinesModel(project) };
    const { ending, output } = await timed(project, () => runCommand(project, { command, cwd: '.' }, options));
    return `It ${ending}.\n${shortened(output, OUTPUT_CHARS)}`.trim();
  };
  // A command is not run twice. What one that was cut short has done to the files is still found.
  const { result, tasks, undone, update } = await watchingFiles(scope, work, request, () =>
    scope.step('command', start).catch((error) => {
      if (error.code !== 'in_doubt') throw error;
      return recordError(error).message;
    }),
  );
  const changed =
    tasks.length > 0
      ? `It changed:\n${listed(
          tasks.map(({ path }) => path),
          10,
        )}`
      : '';
  return {
    text: paragraphs(result, changed, undone.length > 0 ? `Put back:\n${listed(undone, 5)}` : ''),
    tasks,
    update,
  };
}

/** The Engineer's tools for one call. Beside its text, a tool tells `learn` what it did to the work. */
export function toolsFor(
  { work, conversation }: Investigating,
  request: string,
  learn: (news: News) => void = () => {},
): Tool[] {
  const { project } = work;
  const told = (news: News): string => {
    learn(news);
    return news.text;
  };
  /** The rules of a folder come with the first look at a file in it. */
  const guided = async (scope: Scope, path: string, news: News): Promise<string> => {
    const guides = await io(scope, 'guides', () => guidesFor(project, [spelled(path)], conversation.guides));
    return told({ ...news, text: paragraphs(news.text, guides.text), guides: guides.paths });
  };
  const hosts = project.allowHosts?.length ? `only to ${project.allowHosts.join(', ')}` : 'none';
  const tools = [
    tool({
      name: 'read',
      description: 'Numbered lines of a file, or the files of a folder.',
      input: z.object({ path: text, from: line, to: line }),
      run: async ({ path, from, to }, scope) =>
        guided(scope, path, { text: await io(scope, 'read', () => readRange(project, path, from, to)) }),
    }),
    tool({
      name: 'search',
      description: 'Lines that match a regular expression.',
      input: z.object({
        pattern: text.refine((given) => /^.{1,500}$/.test(given), 'expected one line'),
        path: text.optional(),
      }),
      run: ({ pattern, path }, scope) => io(scope, 'search', () => searchFiles(project, pattern, path)),
    }),
    tool({
      name: 'edit',
      description: 'Replaces old, which must occur once.',
      input: z.object({ path: text, old: text, new: text }),
      run: async ({ path, old, new: fresh }, scope) =>
        guided(scope, path, await changeFile(scope, work, request, path, replacing(old, fresh))),
    }),
    tool({
      name: 'write',
      description: 'Writes a whole file.',
      input: z.object({ path: text, content: text }),
      run: async ({ path, content }, scope) =>
        guided(scope, path, await changeFile(scope, work, request, path, overwriting(content))),
    }),
    (project.runTests || project.checkCommand !== undefined) &&
      tool({ name: 'test', description: 'Runs the tests.', run: async (_, scope) => told(await test(scope, work)) }),
    project.commands !== 'off' &&
      tool({
        name: 'run',
        description: `Runs a shell command in the root, and shows ${OUTPUT_CHARS} characters.${project.commands === 'allow' ? '' : ` Network: ${hosts}.`}`,
        input: z.object({ command: text }),
        needsApproval: project.commands === 'ask',
        run: async ({ command }, scope) => told(await run(scope, work, request, command)),
      }),
    project.interactive === true &&
      tool({
        name: 'ask_user',
        description: 'Asks what only the user can know.',
        input: z.object({ question: text }),
        run: ({ question }, scope) => scope.wait('question', { schema: z.coerce.string(), data: { question } }),
      }),
  ];
  // All that they do is in steps, which a resume does not repeat.
  return tools.flatMap((each) => (each ? { ...(each as Tool), idempotent: true } : []));
}
