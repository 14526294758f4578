// One figure, in a process of its own, so that no library gets another's heap or compiled code.
import { msOf } from './gauge.ts';

const [workload, subject] = process.argv.slice(2) as [string, string];

async function measure(): Promise<unknown> {
  if (workload === 'import') return msOf(() => import(subject));
  if (workload === 'scale') return (await import('./scale.ts')).scaling(subject);
  if (workload === 'soak') return (await import('./soak.ts')).soak();
  const { workloads } = await import('./workloads.ts');
  return workloads[workload]?.measure((await import(`./contenders/${subject}.ts`)).contender);
}

console.log(JSON.stringify((await measure()) ?? null));
