import type { Testing } from '../../../machines/software/qa-context.ts';
import type { SoftwareInput } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { convene } from '../../workflows/convene.ts';
import { step } from '../../workflows/step.ts';
import { commit } from '../actions/commit.ts';
import { io, withDiskErrors } from '../actions/common.ts';
import { planFromSurvey } from '../actions/plan-change.ts';
import { readTasks } from '../actions/read-tasks.ts';
import { openProject, type Settings } from '../project/open.ts';
import { runTests } from '../project/run-tests.ts';
import { rootTestCommand } from '../project/test-command.ts';
import { engineerMachine } from './engineer-chart.ts';
import { qaMachine } from './qa-chart.ts';
import { softwareTeamMachine } from './team-chart.ts';

/**
 * Version 1, on which stored runs that began on it finish. Its charts, and the names and order of its steps, are
 * frozen. So are those of the actions that it shares with today's team, wherever a project has no `snapshot`.
 */
export const versionOne = (settings: Settings) => ({
  machine: softwareTeamMachine.provide({
    actors: {
      openProject: step((input: SoftwareInput) => withDiskErrors(() => openProject(input, settings)), {
        idempotent: true,
      }),
      team: convene('team'),
      commit: step(commit, { idempotent: true }),
    },
  }),
  engineer: { machine: engineerMachine, actions: { ReadTasks: readTasks, WriteCodePlanAndChange: planFromSurvey } },
  qa: {
    machine: qaMachine,
    actions: {
      ChooseTestCommand: (scope: ActionScope<Testing>) =>
        io(scope, 'choose', () => {
          const { work, files } = scope.input;
          const test = rootTestCommand(work.project, files);
          return test && /^(?:cargo|GOPROXY=off)/.test(test.command) && !work.project.testCommand
            ? { ...test, cwd: work.project.sourceDir }
            : test;
        }),
      RunCode: (scope: ActionScope<Testing>) =>
        io(scope, 'run', ({ signal }) => {
          const { work, commands } = scope.input;
          return runTests(work.project, commands[0] as (typeof commands)[number], {
            timeoutMs: settings.testTimeoutMs as number,
            signal,
          });
        }),
    },
  },
});
