import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lastValueFrom, toArray } from 'rxjs';
import { createSystem, type SystemEvent } from '../src/index.ts';
import { builtinCharts } from '../src/inspect/charts/builtin.ts';
import { type DrawOptions, drawChart, drawRun, drawTeam } from '../src/inspect/index.ts';
import { demoModel, demoRequest } from '../src/software/demo.ts';
import { softwareTeam } from '../src/software/index.ts';

const FORMATS = { svg: 'svg', mmd: 'mermaid', json: 'json' } as const;

export const isGenerated = (file: string): boolean => /\.(svg|mmd|json|md)$/.test(file);

const team = softwareTeam({ runTests: true });

async function demoEvents(): Promise<SystemEvent[]> {
  const dir = await mkdtemp(join(tmpdir(), 'rolechart-demo-'));
  const system = createSystem({ model: demoModel });
  try {
    const run = system.start(team, { job: 'build', dir, request: demoRequest });
    await run.result;
    return await lastValueFrom(run.events().pipe(toArray()));
  } finally {
    await system.stop();
    await rm(dir, { recursive: true, force: true });
  }
}

/** What each generated file of this folder should hold. */
export async function pictures(): Promise<Map<string, string>> {
  const events = await demoEvents();
  const subjects: [name: string, caption: string, draw: (options: DrawOptions) => Promise<string>][] = [
    ['software-team.roles', 'Who wakes whom in the software team.', (options) => drawTeam(team, options)],
    ['software-team.run', 'The messages of `rolechart demo`.', (options) => drawRun(events, options)],
  ];
  for (const [name, machine] of await builtinCharts()) {
    subjects.push([name, machine.root.description ?? '', (options) => drawChart(machine, options)]);
  }

  const files = new Map<string, string>();
  const page = ['# Visualizations', 'Generated from `machines/` by `npm run visualizations`. A test fails when they are stale.'];
  for (const [name, caption, draw] of subjects) {
    for (const [extension, format] of Object.entries(FORMATS)) files.set(`${name}.${extension}`, await draw({ format }));
    page.push(`## ${name}`, `${caption} [Mermaid](${name}.mmd), [JSON](${name}.json)`.trim(), `![${name}](${name}.svg)`);
  }
  return files.set('README.md', `${page.join('\n\n')}\n`);
}
