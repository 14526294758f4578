import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { type Command, Option } from 'commander';
import type { AnyStateMachine } from 'xstate';
import { builtinCharts } from '../../inspect/charts/builtin.ts';
import type { ChartFormat } from '../../inspect/charts/draw.ts';
import { recordError } from '../../runtime/api/errors.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import { eventOf } from '../../runtime/journal/entries.ts';
import { isMachine } from '../../runtime/xstate/internals.ts';
import { wrongUsage } from '../exit.ts';
import { loadModule, withUserModule } from '../load-module.ts';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { print, printJson } from '../terminal.ts';

interface ChartFlags extends StoreFlags {
  format?: ChartFormat;
  out?: string;
  export?: string;
  team?: boolean;
  run?: string;
  text?: boolean;
}

type Subject = Role | AnyWorkflow | AnyStateMachine;

const FORMATS = new Map<string, ChartFormat>([
  ['.mmd', 'mermaid'],
  ['.svg', 'svg'],
  ['.json', 'json'],
]);

const isWorkflow = (value: unknown): value is AnyWorkflow => Object(value).kind === 'workflow';
const isSubject = (value: unknown): value is Subject =>
  isMachine(value) || isWorkflow(value) || Object(value).kind === 'role';

function formatOf({ format, out }: ChartFlags): ChartFormat {
  const chosen = format ?? (out === undefined ? 'mermaid' : FORMATS.get(extname(out).toLowerCase()));
  if (chosen) return chosen;
  throw wrongUsage(`Give --format, or end --out with one of ${[...FORMATS.keys()].join(', ')}.`);
}

/** The one that is named, or else the default export, the only workflow, or the only thing that has a chart. */
async function exportOf(module: string, name: string | undefined): Promise<Subject> {
  const { exports, workflows } = await loadModule(module);
  const names = Object.keys(exports).filter((key) => isSubject(exports[key]));
  if (names.length === 0) throw wrongUsage(`${module} exports no role, workflow or machine.`);
  const only = (values: readonly unknown[]): unknown => (new Set(values).size === 1 ? values[0] : undefined);
  const likely = [exports.default, only(workflows), only(names.map((key) => exports[key]))];
  const chosen = (name === undefined ? likely : [exports[name]]).find(isSubject);
  if (chosen) return chosen;
  throw wrongUsage(`Choose one of the exports of ${module} with --export: ${names.sort().join(', ')}.`);
}

async function subjectOf(given: string | undefined, flags: ChartFlags): Promise<Subject> {
  const charts = await builtinCharts();
  if (given === 'software-team' && flags.team) {
    return (await import('../../software/team.ts')).softwareTeam({ runTests: true }) as AnyWorkflow;
  }
  const builtin = charts.get(given ?? '');
  if (builtin) return builtin;
  if (given !== undefined && (existsSync(given) || /[./\\]/.test(given))) return exportOf(given, flags.export);
  const cause = given === undefined ? '' : `There is no chart or file "${given}". `;
  throw wrongUsage(`${cause}Give a module, --run <id>, or one of: ${[...charts.keys()].join(', ')}.`);
}

async function draw(given: string | undefined, flags: ChartFlags, format: ChartFormat): Promise<string> {
  const { drawChart, drawRun, drawTeam } = await import('../../inspect/charts/draw.ts');
  const { run, team, text } = flags;
  if (run !== undefined) {
    if (given !== undefined) throw wrongUsage('Give either a chart or --run.');
    const entries = await withStore(flags, async (store) => store.read((await findRun(store, run)).id, 0));
    return drawRun(
      entries.flatMap((entry) => eventOf(entry) ?? []),
      { format, text },
    );
  }
  if (text) throw wrongUsage('--text is for the messages of a --run.');
  const subject = await subjectOf(given, flags);
  if (!team) return drawChart(subject, { format });
  if (isWorkflow(subject)) return drawTeam(subject, { format });
  throw wrongUsage('--team needs software-team, or a module that exports a team or a workflow.');
}

export async function writeChart(given: string | undefined, flags: ChartFlags): Promise<void> {
  const format = formatOf(flags);
  const text = await draw(given, flags, format);
  if (flags.out === undefined) return format === 'json' ? printJson(JSON.parse(text)) : print(text.trimEnd());
  await writeFile(flags.out, text).catch((error) => {
    throw wrongUsage(`The --out file cannot be written: ${recordError(error).message}`);
  });
}

export function chart(program: Command): void {
  const command = program
    .command('chart')
    .description("draw a statechart, a team or a run's messages")
    .argument('[name or module]', "one of Rolechart's charts, or a module that exports a role, a workflow or a machine")
    .addOption(
      new Option('-f, --format <format>', 'default: by the extension of --out, else mermaid').choices([
        ...FORMATS.values(),
      ]),
    )
    .option('-o, --out <file>', 'write to this file instead of standard output')
    .option('--export <name>', 'the export to draw')
    .option('--team', 'draw which roles trigger which')
    .addOption(new Option('--run <id>', "a stored run's messages, as a sequence diagram").conflicts(['team', 'export']))
    .option('--text', 'with --run, include the start of each message');
  storeFlag(command).action(withUserModule(writeChart));
}
