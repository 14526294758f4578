import { from, throwError } from 'rxjs';
import type { AnyStateMachine } from 'xstate';
import { machineOf, Pictures, type Untaken } from '../inspect/viewer/pictures.ts';
import type { Checked, Frame, ShownEvent } from '../inspect/viewer/protocol.ts';
import { serveViewer } from '../inspect/viewer/serve.ts';
import { watchEvents } from '../inspect/viewer/shown.ts';
import { promptIn, type Source } from '../inspect/viewer/source.ts';
import { notThere } from '../inspect/viewer/stored.ts';
import { machinesIn } from '../roles/machines.ts';
import type { SystemEvent } from '../runtime/api/events.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { type PromptNote, Prompts } from '../runtime/journal/prompts.ts';
import type { Problem, Report } from '../testing/check/options.ts';
import { replayWith } from '../testing/check/problems.ts';
import { transitionNames } from '../testing/transitions.ts';
import { showUntilInterrupted } from './watch.ts';

export interface CheckResult {
  readonly workflow: AnyWorkflow;
  readonly report: Report;
  readonly passed: boolean;
  readonly verdict: string;
}

interface Played {
  readonly frame: Frame;
  readonly notes: readonly PromptNote[];
}

/** `owner` is the name of the workflow or the role that the machine is part of. */
function untakenIn({ untaken }: Report, owner: string, machine: AnyStateMachine): Untaken {
  const names = new Set(
    untaken.flatMap((each) => (each.chart === owner && each.machine === machine.id ? each.name : [])),
  );
  return new Map([...transitionNames(machine)].filter(([, name]) => names.has(name)));
}

async function play({ workflow, report }: CheckResult, problem: Problem, pictures: Pictures): Promise<Played> {
  const [prompts, notes] = [new Prompts(), [] as PromptNote[]];
  const known = new Map<SystemEvent, ShownEvent>();
  const replay = await replayWith(problem, ({ controls, events$ }) => {
    const { shownOf } = watchEvents(controls, (chart, state) => {
      const machine = machineOf(chart);
      return pictures.light(
        machine,
        state,
        untakenIn(report, chart.host.instance?.role.name ?? workflow.name, machine),
      );
    });
    events$.subscribe((event) => known.set(event, shownOf(event)));
    controls.promptWatchers.add(({ key }, request) => void notes.push(prompts.write(key, request)));
  });
  const { trace, at, reproduced } = replay;
  const { kind, message } = problem;
  const lines = trace.map((text, place) => ({ text, since: Math.max(0, (at[place] ?? 0) - 1) }));
  const events = replay.events.map((event) => known.get(event) ?? event);
  return { frame: { dropped: 0, events, trace: { kind, message, reproduced, lines } }, notes };
}

/** The workflow's own chart, and each other that has a transition which was not taken. */
function chartsOf({ workflow, report }: CheckResult, pictures: Pictures): Checked['charts'] {
  return [workflow, ...workflow.roles].flatMap(({ name: owner, machine: top }) =>
    [...new Set(machinesIn(top))].flatMap((machine) => {
      const untaken = untakenIn(report, owner, machine);
      if (untaken.size === 0 && machine !== workflow.machine) return [];
      const name = machine === top ? owner : `${owner} › ${machine.id}`;
      return { name, picture: pictures.nameOf(machine, untaken), untaken: [...untaken.values()] };
    }),
  );
}

/** Plays each problem again, and serves a page that steps through them until Ctrl-C. */
export async function viewChecks(results: readonly CheckResult[], port: number | undefined): Promise<void> {
  const [pictures, played, checks] = [new Pictures(), new Map<string, Played>(), [] as Checked[]];
  for (const result of results) {
    const { workflow, report, passed, verdict } = result;
    const problems: Checked['problems'][number][] = [];
    for (const problem of report.problems) {
      const run = `problem-${played.size + 1}`;
      played.set(run, await play(result, problem, pictures));
      problems.push({ run, kind: problem.kind, message: problem.message });
    }
    const notes = [...report.gaps, ...report.notes];
    checks.push({ workflow: workflow.name, passed, verdict, notes, problems, charts: chartsOf(result, pictures) });
  }
  const source: Source = {
    site: { kind: 'check', checks },
    pictures,
    list: async () => ({ runs: [], hasMore: false }),
    follow(run) {
      const frame = played.get(run)?.frame;
      return frame ? from([frame]) : throwError(() => notThere(run));
    },
    prompt: async (run, key) => promptIn(played.get(run)?.notes ?? [], key),
  };
  await showUntilInterrupted(await serveViewer(source, { port }), process.stderr);
}
