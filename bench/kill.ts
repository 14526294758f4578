// 1,000 kill -9 at random moments of seven subjects on SQLite. It throws at the first run that goes wrong.
// npx tsx bench/kill.ts [kills for each subject] [subject...]
import { killTrial } from '../test/trials/kill.ts';
import { randomFrom } from '../test/trials/processes.ts';

const KILLS = { debate: 100, agent: 100, chart: 100, software: 50, approvals: 200, deploys: 250, conversation: 200 };
const [count, ...given] = process.argv.slice(2);

console.log('| Subject | Kills | Runs | Finished effects at the kills | Questions | In doubt |');
console.log('| --- | --- | --- | --- | --- | --- |');
for (const name of given.length > 0 ? given : Object.keys(KILLS)) {
  const totals = await killTrial(name, Number(count ?? KILLS[name]), randomFrom(1));
  console.log(`| ${[name, ...Object.values(totals)].join(' | ')} |`);
}
