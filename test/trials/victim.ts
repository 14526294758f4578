// Starts a subject's run, or goes on with it, and prints its output. It is there to be killed.
import { join } from 'node:path';
import { createSystem } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { APPROVING } from './approvals.ts';
import { comparable, noted, SUBJECTS } from './subjects.ts';

const [name, folder, release] = process.argv.slice(2);

async function software() {
  const { softwareTeam } = await import('rolechart/software');
  const { demoModel, demoRequest } = await import('../../src/software/demo.ts');
  return {
    workflow: softwareTeam({ testCommand: 'grep -q % src/split.js' }),
    model: noted(demoModel),
    input: () => ({ job: 'build', dir: join(folder, 'project'), request: demoRequest }),
  };
}

const { workflow, input, model, drive } = SUBJECTS[name] ?? APPROVING[name] ?? (await software());
const system = createSystem({ model, store: sqlite(join(folder, 'runs.db')) });
console.log('ready');
try {
  const output = drive ? drive(system, Number(release)) : system.start(workflow, input('tea'), { id: 'run' }).result;
  console.log(comparable(await output));
} finally {
  await system.stop();
}
