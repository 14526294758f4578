// 200 kill -9 at random moments of four workflows on SQLite. It throws at the first run that goes wrong.
// npx tsx bench/kill.ts [kills for each workflow] [workflow...]
import { killTrial } from '../test/trials/kill.ts';
import { randomFrom } from '../test/trials/processes.ts';

const [count = '50', ...given] = process.argv.slice(2);

console.log('| Workflow | Kills | Runs, all as unbroken | Finished effects at the kills, none repeated |');
console.log('| --- | --- | --- | --- |');
for (const name of given.length > 0 ? given : ['debate', 'agent', 'chart', 'software']) {
  const { kills, runs, checked } = await killTrial(name, Number(count), randomFrom(1));
  console.log(`| ${name} | ${kills} | ${runs} | ${checked} |`);
}
