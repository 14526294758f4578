import { engineerMachine } from '../../machines/software/engineer.ts';
import { investigateMachine } from '../../machines/software/investigate.ts';
import { qaMachine } from '../../machines/software/qa.ts';
import { softwareTeamMachine } from '../../machines/software/team.ts';
import { CAUSE, type SoftwareInput, type SoftwareOutput, type TestVerdict } from '../../machines/software/types.ts';
import { type ChartRoleOptions, role } from '../roles/role.ts';
import type { Role, RoleOptions } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import type { Scope } from '../runtime/api/scope.ts';
import { parse } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';
import { convene } from '../workflows/convene.ts';
import { step } from '../workflows/step.ts';
import { workflow } from '../workflows/workflow.ts';
import { beginRun, readTasksAndWarn } from './actions/begin.ts';
import { commit } from './actions/commit.ts';
import { withDiskErrors } from './actions/common.ts';
import { acceptFailing, askAboutFailing, changesOf, confirm, findChanges } from './actions/deliver.ts';
import { findCode, surveyCode } from './actions/find-code.ts';
import { briefEngineer, callModel, checkPlan, runNextTool } from './actions/investigate.ts';
import { planFromSurvey } from './actions/plan-change.ts';
import { takeBaseline } from './actions/suite.ts';
import { summarizeCode } from './actions/summarize-code.ts';
import {
  correctTest,
  findTestCommands,
  judgeFailure,
  planTests,
  runCode,
  runExamples,
  runOnOldCode,
  withdrawTest,
  writeTest,
} from './actions/test-code.ts';
import { deleteFile, recordFile, writeCode, writeCodeReview } from './actions/write-code.ts';
import { writeDesign, writePrd, writeTasks } from './actions/write-documents.ts';
import { Input, Options, type SoftwareTeamOptions } from './options.ts';
import type { Settings } from './project/open.ts';
import { versionOne } from './v1/team.ts';

type Team<Tests extends string> = Workflow<SoftwareInput, SoftwareOutput<Tests>>;

type Models = NonNullable<SoftwareTeamOptions['models']>;

type Chart = Pick<ChartRoleOptions, 'machine' | 'actions'>;

function rolesOf(models: Models, engineer: Chart, qa: Chart | undefined): Role[] {
  const named = (name: keyof Models): RoleOptions => ({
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
      machine: engineer.machine,
      actions: {
        SurveyCode: surveyCode,
        FindCode: findCode,
        WriteCode: writeCode,
        WriteCodeReview: writeCodeReview,
        DeleteFile: deleteFile,
        RecordFile: recordFile,
        SummarizeCode: summarizeCode,
        ...engineer.actions,
      },
    }),
  ];
  if (!qa) return roles;
  const actions = { PlanTests: planTests, WriteTest: writeTest, JudgeFailure: judgeFailure, CorrectTest: correctTest };
  return [
    ...roles,
    role({ ...named('QA'), on: [CAUSE.code], machine: qa.machine, actions: { ...actions, ...qa.actions } }),
  ];
}

const ENGINEER: Chart = {
  machine: engineerMachine.provide({
    actors: { investigate: investigateMachine.provide({ actors: { UseTool: task(runNextTool) } }) },
  }),
  actions: {
    ReadTasks: readTasksAndWarn,
    BriefEngineer: briefEngineer,
    WriteCodePlanAndChange: callModel,
    CheckPlan: checkPlan,
    PlanFromSurvey: planFromSurvey,
  },
};

const QA: Chart = {
  machine: qaMachine,
  actions: {
    ChooseTestCommand: findTestCommands,
    RunExamples: runExamples,
    RunCode: runCode,
    WithdrawTest: withdrawTest,
    RunOnOldCode: runOnOldCode,
  },
};

/** Safe to repeat, so a resume goes on after a fault in it. */
const safeStep = <Output, Input>(run: (input: Input, scope: Scope) => Output | Promise<Output>) =>
  step((input: Input, scope) => withDiskErrors(async () => run(input, scope)), { idempotent: true });

/** A workflow that builds, implements, changes or fixes a project, and ends with a git commit. */
export function softwareTeam(
  options: SoftwareTeamOptions & ({ acceptFailing: boolean } | { interactive: boolean }),
): Team<TestVerdict>;
export function softwareTeam(options?: SoftwareTeamOptions): Team<'passed' | 'not-run'>;
export function softwareTeam(options: SoftwareTeamOptions = {}): Team<TestVerdict> {
  const parsed = parse(Options, options, 'An option of softwareTeam');
  const { models, review, reviewRounds, summarizeRounds, repairRounds, concurrency, promptChars, ...rest } = parsed;
  const { acceptFailing: accepted, branch, ...rules } = rest;
  const settings: Settings = {
    ...rules,
    newBranch: branch,
    runTests: rules.runTests || rules.testCommand !== undefined,
    limits: { summarizeRounds, repairRounds, concurrency, promptChars, reviewRounds: review ? reviewRounds : null },
  };
  const common = {
    name: 'softwareTeam',
    description: 'Builds, implements, changes or fixes a software project, and commits the result.',
    input: Input,
  };
  const first = versionOne(settings);
  const firstRoles = rolesOf(models, first.engineer, settings.runTests ? first.qa : undefined);

  return workflow({
    ...common,
    version: 2,
    previous: [workflow({ ...common, hubs: { team: firstRoles }, machine: first.machine })],
    hubs: { team: rolesOf(models, ENGINEER, settings.runTests || settings.checkCommand ? QA : undefined) },
    machine: softwareTeamMachine.provide({
      actors: {
        openProject: safeStep((input: SoftwareInput) => beginRun(input, settings)),
        baseline: safeStep(takeBaseline),
        team: convene('team'),
        diff: safeStep(findChanges),
        askAboutFailing: safeStep(askAboutFailing(accepted)),
        acceptFailing: safeStep(acceptFailing(accepted)),
        confirm: safeStep(confirm),
        diffAgain: safeStep(changesOf),
        commit: safeStep(commit),
      },
    }),
  });
}
