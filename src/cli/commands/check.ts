import { type Command, InvalidArgumentError, Option } from 'commander';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import { type CheckOptions, FAULTS, type Fault, type Report } from '../../testing/check/options.ts';
import { progressLine } from '../check-progress.ts';
import type { CheckResult } from '../check-view.ts';
import { EXIT, wrongUsage } from '../exit.ts';
import { portFlag, wholeNumber } from '../flags.ts';
import { type LoadedModule, loadModule, withUserModule } from '../load-module.ts';
import { onInterrupt } from '../signals.ts';
import { counted, print, printJson, safeBlock, safeLine, safeText } from '../terminal.ts';

interface CheckFlags extends Pick<CheckOptions, 'faults' | 'maxFaults' | 'maxSchedules' | 'samples' | 'seed'> {
  from?: string;
  store?: string | true;
  workflow?: string;
  allowPartial?: boolean;
  json?: boolean;
  view?: boolean;
  viewPort?: number;
}

type Verdict = Report & { readonly workflow: string; readonly passed: boolean };

/** Without `restart`, since a workflow that is never stored need not keep the rules for it. */
const DEFAULT_FAULTS: readonly Fault[] = ['error', 'interrupt', 'crash'];
const MAX_UNTAKEN_SHOWN = 10;

function faultList(text: string): Fault[] {
  const names = text === 'none' ? [] : text.split(',').map((name) => name.trim());
  if (names.every((name) => FAULTS.includes(name as Fault))) return names as Fault[];
  throw new InvalidArgumentError(`Expected none, or some of ${FAULTS.join(',')}.`);
}

/** Each workflow to check, with the options that the module's `checks` has under its name. */
function planOf(
  given: string,
  { workflows, exports }: LoadedModule,
  only: string | undefined,
): [AnyWorkflow, CheckOptions][] {
  const names = workflows.map(({ name }) => name);
  if (names.length === 0) throw wrongUsage(`${given} exports no workflow or team.`);
  const checks: unknown = exports.checks ?? {};
  if (typeof checks !== 'object') throw wrongUsage('The export `checks` must hold options by the name of a workflow.');
  const options = new Map<string, CheckOptions>(Object.entries(checks as object));
  const stranger = [...options.keys(), only].find((name) => name !== undefined && !names.includes(name));
  if (stranger !== undefined) {
    const where = stranger === only ? '--workflow' : 'The export `checks`';
    throw wrongUsage(`${where} names "${stranger}", but the workflows of ${given} are: ${names.join(', ')}.`);
  }
  const chosen = workflows.filter(({ name }) => only === undefined || name === only);
  return chosen.map((workflow) => [workflow, options.get(workflow.name) ?? {}]);
}

function summaryOf({ exhaustive, schedules, sampled, problems }: Report): string {
  const found = problems.length > 0 ? counted(problems.length, 'problem') : 'no problems';
  const tried = `${counted(schedules, 'schedule')}${sampled > 0 ? ` and ${counted(sampled, 'sample')}` : ''}`;
  return `${found} in ${tried}, ${exhaustive ? '' : 'not '}exhaustive`;
}

function show(verdict: Verdict): void {
  const { workflow, endings, problems, gaps, notes, untaken } = verdict;
  const ends = Object.entries(endings).map(([ending, count]) => `${ending} ${count}`);
  print(safeLine(`${workflow}: ${summaryOf(verdict)}.`));
  if (ends.length > 0) print(`  Endings: ${safeLine(ends.join(', '))}.`);
  if (problems.length === 0 && Object.keys(endings).some((ending) => ending !== 'done'))
    print('  An ending other than done is the error code of a run that failed cleanly, as on an injected fault.');
  for (const line of [...gaps, ...notes]) print(`  ${safeLine(line)}`);
  for (const { chart, name } of untaken.slice(0, MAX_UNTAKEN_SHOWN))
    print(`  Never taken in ${safeLine(`${chart}: ${name}`)}`);
  if (untaken.length > MAX_UNTAKEN_SHOWN) print(`  --json has ${untaken.length - MAX_UNTAKEN_SHOWN} more.`);
  for (const { kind, message, trace } of problems) {
    print(`\n  ${kind}: ${safeBlock(message, '    ')}`);
    for (const line of trace) print(`    ${safeText(line).replaceAll('\n', ' ')}`);
  }
  print('');
}

async function checkModule(
  given: string,
  { workflow: only, allowPartial, json, from, view, viewPort, ...limits }: CheckFlags,
): Promise<void> {
  const [module, testing] = await Promise.all([loadModule(given), import('../../testing/check/check.ts')]);
  const plan = planOf(given, module, only);
  const old = from === undefined ? [] : (await loadModule(from)).workflows;
  if (from !== undefined && old.length === 0) throw wrongUsage(`${from} exports no workflow or team.`);
  const isGone = (name: string): boolean => !only && !plan.some(([workflow]) => workflow.name === name);
  const removed = old.map(({ name }) => name).filter(isGone);
  const controller = new AbortController();
  const { signal } = controller;
  const stopListening = onInterrupt(() => controller.abort());
  const verdicts: Verdict[] = [];
  const results: CheckResult[] = [];
  let triedRestart = false;
  try {
    for (const [workflow, options] of plan) {
      const progress = progressLine(workflow.name);
      const deployed = old.find(({ name }) => name === workflow.name);
      const all = { faults: DEFAULT_FAULTS, ...options, ...limits, ...(deployed && { from: deployed }) };
      const report = await testing
        .check(workflow, { ...all, signal, onProgress: progress.show })
        .finally(progress.clear);
      triedRestart ||= all.faults.includes('restart');
      const { problems, endings, exhaustive } = report;
      const passed = problems.length === 0 && 'done' in endings && (exhaustive || allowPartial === true);
      const verdict = { workflow: workflow.name, passed, ...report };
      verdicts.push(verdict);
      results.push({ workflow, report, passed, verdict: summaryOf(report) });
      if (!json) show(verdict);
      if (signal.aborted) break;
    }
  } finally {
    stopListening();
  }
  if (json) printJson({ checks: verdicts, ...(from !== undefined && { removed }) });
  else {
    for (const name of removed)
      print(safeLine(`${name}: ${given} does not have it, so nothing would wake its stored runs.`));
    if (!triedRestart) print('No restart was tried. If these runs are stored, also check with --faults restart.');
  }
  process.exitCode = signal.aborted
    ? EXIT.interrupted
    : verdicts.every(({ passed }) => passed) && removed.length === 0
      ? EXIT.done
      : EXIT.failed;
  if (view && !signal.aborted) await (await import('../check-view.ts')).viewChecks(results, viewPort);
}

export function check(program: Command): void {
  program
    .command('check')
    .description('look for stuck runs, endless loops, crashes and actions that nothing wakes, with no model')
    .argument('<module>', 'exports workflows or teams, and may export `checks` with the options for each')
    .option('--workflow <name>', 'check only this workflow')
    .option('--faults <list>', `some of ${FAULTS.join(',')}, or none (default: all but restart)`, faultList)
    .option('--max-faults <n>', 'faults in one schedule (default: 1)', wholeNumber(0))
    .option('--max-schedules <n>', 'schedules to search for each workflow (default: 10000)', wholeNumber(1))
    .option(
      '--samples <n>',
      'random schedules to try if the search is incomplete (default: up to 1000)',
      wholeNumber(0),
    )
    .option('--seed <n>', 'random seed for the samples (default: 1)', wholeNumber(0))
    .option('--from <module>', 'the code that is deployed now: resume each state that it can store on the new code')
    .addOption(
      new Option(
        '--store [file|url]',
        'instead of searching, replay the unfinished runs of this store (default: that of ROLECHART_STORE) on the module, and name those that would stop',
      ).conflicts(['from', 'faults', 'maxFaults', 'maxSchedules', 'samples', 'seed', 'allowPartial', 'view']),
    )
    .option('--allow-partial', 'pass a search that found nothing but was not exhaustive')
    .option('--json', 'print the reports as JSON')
    .option('--view', 'then step through each problem in the local viewer')
    .addOption(portFlag('view'))
    .addHelpText(
      'after',
      '\nSteps and tools really run, once in every schedule, unless `results` in `checks` stands in for them.\n' +
        'With --store nothing is written and no new effect begins, but the code that leads up to an open wait runs.',
    )
    .action(
      withUserModule(async (given: string, { store, ...flags }: CheckFlags) =>
        store === undefined
          ? checkModule(given, flags)
          : (await import('../check-store.ts')).checkStore(given, { ...flags, store }),
      ),
    );
}
