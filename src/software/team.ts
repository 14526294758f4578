import { engineerMachine } from '../../machines/software/engineer.ts';
import { qaMachine } from '../../machines/software/qa.ts';
import { softwareTeamMachine } from '../../machines/software/team.ts';
import { CAUSE, type SoftwareInput, type SoftwareOutput } from '../../machines/software/types.ts';
import { role } from '../roles/role.ts';
import type { RoleOptions } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import { parse } from '../runtime/base/validate.ts';
import { convene } from '../workflows/convene.ts';
import { step } from '../workflows/step.ts';
import { workflow } from '../workflows/workflow.ts';
import { commit } from './actions/commit.ts';
import { withDiskErrors } from './actions/common.ts';
import { findCode, surveyCode } from './actions/find-code.ts';
import { writeCodePlanAndChange } from './actions/plan-change.ts';
import { readTasks } from './actions/read-tasks.ts';
import { summarizeCode } from './actions/summarize-code.ts';
import { correctTest, findTestCommand, judgeFailure, planTests, runCode, writeTest } from './actions/test-code.ts';
import { deleteFile, recordFile, writeCode, writeCodeReview } from './actions/write-code.ts';
import { writeDesign, writePrd, writeTasks } from './actions/write-documents.ts';
import { Input, Options, type SoftwareTeamOptions } from './options.ts';
import { openProject, type Settings } from './project/open.ts';

/** A workflow that builds, implements, changes or fixes a project, and ends with a git commit. */
export function softwareTeam(options: SoftwareTeamOptions = {}): Workflow<SoftwareInput, SoftwareOutput> {
  const { models, review, reviewRounds, runTests, testCommand, testTimeoutMs, ...limits } = parse(
    Options,
    options,
    'An option of softwareTeam',
  );
  const settings: Settings = {
    testCommand,
    runTests: runTests || testCommand !== undefined,
    limits: { ...limits, reviewRounds: review ? reviewRounds : null },
  };
  const named = (name: keyof typeof models): RoleOptions => ({
    name,
    model: models[name],
    // Under its action's cause, half a reply would wake the next role.
    onInterrupt: () => ({ cause: 'Interrupted', content: `${name} was interrupted.` }),
  });

  const roles = [
    role({ ...named('ProductManager'), actions: { [CAUSE.requirements]: { on: [CAUSE.request], run: writePrd } } }),
    role({ ...named('Architect'), actions: { [CAUSE.design]: { on: [CAUSE.requirements], run: writeDesign } } }),
    role({ ...named('ProjectManager'), actions: { [CAUSE.tasks]: { on: [CAUSE.design], run: writeTasks } } }),
    role({
      ...named('Engineer'),
      on: [CAUSE.tasks, CAUSE.change, CAUSE.bug],
      machine: engineerMachine,
      actions: {
        ReadTasks: readTasks,
        SurveyCode: surveyCode,
        FindCode: findCode,
        WriteCodePlanAndChange: writeCodePlanAndChange,
        WriteCode: writeCode,
        WriteCodeReview: writeCodeReview,
        DeleteFile: deleteFile,
        RecordFile: recordFile,
        SummarizeCode: summarizeCode,
      },
    }),
  ];
  const qa = role({
    ...named('QA'),
    on: [CAUSE.code],
    machine: qaMachine,
    actions: {
      ChooseTestCommand: findTestCommand,
      PlanTests: planTests,
      WriteTest: writeTest,
      RunCode: runCode(testTimeoutMs),
      JudgeFailure: judgeFailure,
      CorrectTest: correctTest,
    },
  });

  return workflow({
    name: 'softwareTeam',
    description: 'Builds, implements, changes or fixes a software project, and commits the result.',
    input: Input,
    hubs: { team: settings.runTests ? [...roles, qa] : roles },
    machine: softwareTeamMachine.provide({
      actors: {
        openProject: step((input: SoftwareInput) => withDiskErrors(() => openProject(input, settings)), {
          idempotent: true,
        }),
        team: convene('team'),
        commit: step(commit, { idempotent: true }),
      },
    }),
  });
}
