import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqlite } from 'rolechart/sqlite';
import { start } from './processes.ts';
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

export const linesOf = (ledger) => readFileSync(ledger, 'utf8').split('\n').slice(0, -1);

export function assertOnce(lines) {
  const once = lines.filter((line) => line.startsWith('once '));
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
async function play(name, killAfter) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-trial-'));
  const ledger = join(folder, 'ledger');
  let [kills, checked, finished] = [0, 0, new Set()];
  const lines = [];
  try {
    for (;;) {
      writeFileSync(ledger, '');
      const victim = start('test/trials/victim.ts', [name, folder], { HOME: folder, TRIAL_LEDGER: ledger });
      await victim.ready;
      const [began, delay] = [performance.now(), killAfter(kills)];
      const timer = delay === undefined ? undefined : setTimeout(() => victim.child.kill('SIGKILL'), delay);
      const { code, signal, stdout, stderr } = await victim.ended;
      clearTimeout(timer);
      const ms = performance.now() - began;
      const repeated = linesOf(ledger).filter((line) => finished.has(line.split(' ')[1]));
      assert.deepEqual(repeated, [], 'a finished effect was repeated');
      lines.push(...linesOf(ledger));
      assertOnce(lines);
      const entries = await journalIn(folder);
      finished = new Set(finishedIn(entries));
      if (!signal) {
        assert.equal(code, 0, stderr);
        assert(
          lines.some((line) => finished.has(line.split(' ')[1])),
          'the ledger and the journal do not match',
        );
        // The software team names its documents by the time at which it began.
        const result = JSON.stringify([stdout.split('\n')[1], filesIn(join(folder, 'project'))]);
        return { kills, checked, ms, result: JSON.parse(result.replace(/\b\d{14}\b/g, 'time')) };
      }
      // A kill before the first commit or after the last is too easy to count.
      if (entries.length > 0 && entries.at(-1).type !== 'run.ended') kills++;
      checked += finished.size;
    }
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Kills a subject's runs at random moments, up to three times each, and throws unless each ends as an unbroken one. */
export async function killTrial(name, count, random) {
  const unbroken = await play(name, () => undefined);
  const totals = { kills: 0, runs: 0, checked: 0 };
  let span = unbroken.ms;
  while (totals.kills < count) {
    const wanted = Math.min(3, count - totals.kills);
    const { kills, checked, ms, result } = await play(name, (done) =>
      done < wanted ? (random() * span) / (1 + done) : undefined,
    );
    assert.deepEqual(result, unbroken.result);
    // The first run may have been a slow one, and then most kills would come too late.
    if (kills === 0) span = ms;
    Object.assign(totals, { kills: totals.kills + kills, runs: totals.runs + 1, checked: totals.checked + checked });
  }
  return totals;
}
