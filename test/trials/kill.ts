import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { sqlite } from 'rolechart/sqlite';
import { APPROVING } from './approvals.ts';
import { bundled, start } from './processes.ts';
import { digest } from './subjects.ts';

/** The effects that the journal has a result for, each as the ledger names it. It throws if one was begun again. */
export function finishedIn(entries) {
  const keys = new Set();
  for (const { type, key, private: hidden } of entries) {
    if (/^(model|tool|step)\.started$/.test(type)) assert(!keys.has(key), `${key} was begun after it had finished`);
    if (/^(model|tool|step)\.ended$/.test(type) && hidden?.result) keys.add(key);
  }
  return [...keys].map((key) => key.match(/model:(\w+)#\d+$/)?.[1] ?? digest(`${entries[0].runId}/${key}`));
}

/** Those of the effects that give a receipt, which needs no knowledge of the journal's keys. */
const receiptsIn = (entries) => Array.from(JSON.stringify(entries).matchAll(/receipt:([\w.-]+):/g), ([, item]) => item);

export const linesOf = (ledger) => readFileSync(ledger, 'utf8').split('\n').slice(0, -1);

export function assertOnce(lines) {
  const once = lines.filter((line) => line.startsWith('once ')).map((line) => line.split(' ')[1]);
  assert.equal(new Set(once).size, once.length, 'a tool that is not idempotent ran twice');
}

/** From a copy, so that the next process is the first to find what the kill has left. */
async function journalIn(folder) {
  const copy = join(folder, 'copy.db');
  for (const suffix of ['', '-wal', '-shm']) {
    const file = join(folder, `runs.db${suffix}`);
    rmSync(copy + suffix, { force: true });
    if (suffix !== '-shm' && existsSync(file)) writeFileSync(copy + suffix, readFileSync(file));
  }
  const store = sqlite(copy);
  const entries = (await store.get('run')) ? await store.read('run', 0) : [];
  await store.close();
  return entries;
}

function filesIn(dir) {
  if (!existsSync(dir)) return undefined;
  const git = (...args) => execFileSync('git', args, { cwd: dir, encoding: 'utf8' });
  return [
    git('ls-tree', '-r', '--name-only', 'HEAD'),
    git('grep', '', 'HEAD'),
    git('status', '--porcelain', '--ignored'),
    git('rev-list', '--count', 'HEAD'),
  ];
}

/** Takes one run to its end, through as many processes as `killAfter` makes necessary. */
async function play(program, name, killAfter) {
  const { audit, isOver = (entries) => entries.at(-1).type === 'run.ended' } = APPROVING[name] ?? {};
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-trial-'));
  const ledger = join(folder, 'ledger');
  let [kills, checked, finished] = [0, 0, new Set()];
  const lines = [];
  try {
    for (let release = 1; ; release++) {
      writeFileSync(ledger, '');
      const victim = start(program, [name, folder, String(release)], { HOME: folder, TRIAL_LEDGER: ledger });
      await victim.ready;
      const [began, delay] = [performance.now(), killAfter(kills, release - 1 - kills)];
      const timer = delay === undefined ? undefined : setTimeout(() => victim.child.kill('SIGKILL'), delay);
      const { code, signal, stdout, stderr } = await victim.ended;
      clearTimeout(timer);
      const ms = performance.now() - began;
      const repeated = linesOf(ledger).filter((line) => finished.has(line.match(/^(?:model|again|once) (\S+)/)?.[1]));
      assert.deepEqual(repeated, [], 'a finished effect was repeated');
      lines.push(...linesOf(ledger));
      assertOnce(lines);
      const entries = await journalIn(folder);
      const byKey = finishedIn(entries);
      finished = new Set(audit ? receiptsIn(entries) : byKey);
      if (!signal) {
        assert.equal(code, 0, stderr);
        assert(
          lines.some((line) => finished.has(line.split(' ')[1])),
          'the ledger and the journal do not match',
        );
        // The software team names its documents by the time at which it began.
        const result = JSON.stringify([stdout.split('\n')[1], filesIn(join(folder, 'project'))]);
        const counts = { kills, runs: 1, checked, questions: 0, doubts: 0, ...audit?.(lines) };
        return { counts, ms, result: JSON.parse(result.replace(/\b\d{14}\b/g, 'time')) };
      }
      // A kill before the first commit or after the last is too easy to count.
      if (entries.length > 0 && !isOver(entries)) kills++;
      checked += finished.size;
    }
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Kills a subject's runs at random moments, up to three times each, and throws unless each ends as an unbroken one. */
export async function killTrial(name, count, random) {
  const program = await bundled('test/trials/victim.ts');
  try {
    const unbroken = await play(program, name, () => undefined);
    const totals = { kills: 0, runs: 0, checked: 0, questions: 0, doubts: 0 };
    let span = unbroken.ms;
    while (totals.kills < count) {
      const wanted = Math.min(3, count - totals.kills);
      const { counts, ms, result } = await play(program, name, (done, missed) =>
        // Later after each that missed, or on a busy machine all might come before the first commit.
        done < wanted ? (random() * span * (1 + missed)) / (1 + done) : undefined,
      );
      assert.deepEqual(result, unbroken.result);
      assert.equal(counts.questions, unbroken.counts.questions, 'the person was not asked what an unbroken run asks');
      // The first run may have been a slow one, and then most kills would come too late.
      if (counts.kills === 0) span = ms;
      for (const key of Object.keys(totals)) totals[key] += counts[key];
    }
    return totals;
  } finally {
    rmSync(dirname(program), { recursive: true });
  }
}
