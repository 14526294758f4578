import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createSystem } from 'rolechart';
import { cluster } from 'rolechart/cluster';
import { query } from '../cluster/postgres.ts';
import { assertOnce, finishedIn, linesOf } from './kill.ts';
import { start } from './processes.ts';
import { comparable, SUBJECTS } from './subjects.ts';

/** The server itself notes who claims a run and who writes to its journal. */
const AUDIT = `
  CREATE TABLE audit (at timestamptz DEFAULT clock_timestamp(), worker text DEFAULT current_setting('application_name'),
    run bigint, epoch bigint, claim boolean);
  CREATE FUNCTION claimed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO public.audit (run, epoch, claim) VALUES (NEW.key, NEW.epoch, true); RETURN NULL; END $$;
  CREATE FUNCTION wrote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO public.audit (run, epoch, claim) SELECT key, epoch, false FROM rolechart.runs WHERE key = NEW.run;
    RETURN NEW; END $$;
  CREATE TRIGGER claimed AFTER UPDATE OF epoch ON rolechart.runs FOR EACH ROW WHEN (NEW.epoch IS NOT NULL)
    EXECUTE FUNCTION claimed();
  CREATE TRIGGER wrote BEFORE INSERT ON rolechart.journal FOR EACH ROW EXECUTE FUNCTION wrote()`;

const HOLDERS = `SELECT worker, array_agg(key) AS keys, now() FROM rolechart.runs JOIN audit USING (epoch)
  WHERE claim AND status = 'active' GROUP BY worker ORDER BY count(*) DESC`;

const STALE_WRITES = `SELECT count(*)::int FROM audit AS wrote WHERE NOT claim AND NOT EXISTS
  (SELECT FROM audit WHERE claim AND epoch = wrote.epoch AND worker = wrote.worker)`;

/** Of those runs, how many nobody else has claimed since, and how long the slowest claim took. */
const TAKEOVER = `SELECT count(*) FILTER (WHERE at IS NULL AND status = 'active')::int AS left,
    extract(epoch FROM max(at) - $2)::float8 AS seconds
  FROM rolechart.runs LEFT JOIN (SELECT run, min(at) AS at FROM audit WHERE claim AND at > $2 AND worker <> $3 GROUP BY run)
    AS taken ON run = key WHERE key = ANY($1)`;

export function startWorker(url, name, env, ...flags) {
  const args = ['worker', 'test/trials/subjects.ts', '--database-url', `${url}?application_name=${name}`, ...flags];
  return start('src/cli/main.ts', args, env);
}

export async function until(check) {
  for (const deadline = Date.now() + 100_000; Date.now() < deadline; await setTimeout(100)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`This never came true: ${check}`);
}

/**
 * Three workers drive `count` runs while one is frozen and thawed, `kills` are killed and replaced, and the server
 * crashes. It throws unless every run ends as it does in memory. `paceMs` must make the runs outlast all that.
 */
export async function chaosTrial(server, { count, kills, paceMs }) {
  const [url, folder] = [await server.database(), mkdtempSync(join(tmpdir(), 'rolechart-trial-'))];
  const env = { HOME: folder, TRIAL_LEDGER: join(folder, 'ledger'), TRIAL_PACE_MS: String(paceMs) };
  const options = cluster(url);
  const [client, local, workers] = [createSystem(options), createSystem(), new Map()];
  const hire = () => {
    const name = `worker${workers.size + 1}`;
    return workers.set(name, startWorker(url, name, env, '--concurrency', String(count))).get(name).ready;
  };
  const takeovers = [];
  const strike = async (signal) => {
    const { worker, keys, now } = await until(async () => (await query(url, HOLDERS))[0]);
    const { child } = workers.get(worker);
    child.kill(signal);
    const taken = async () => (await query(url, TAKEOVER, [keys, now, worker])).find(({ left }) => left === 0);
    takeovers.push({ signal, runs: keys.length, seconds: (await until(taken)).seconds });
    return child;
  };
  try {
    writeFileSync(env.TRIAL_LEDGER, '');
    const subjects = Object.values(SUBJECTS);
    const startAll = (system) =>
      Array.from({ length: count }, (_, at) => {
        const { workflow, input } = subjects[at % subjects.length];
        return system.start(workflow, input(`topic ${at}`), { id: `run${at}` });
      });
    const expected = await Promise.all(startAll(local).map(({ result }) => result));
    await client.list();
    await query(url, AUDIT);
    await Promise.all([hire(), hire(), hire()]);
    const runs = startAll(client);
    await Promise.all(runs.map(({ ready }) => ready));
    await setTimeout(paceMs);

    (await strike('SIGSTOP')).kill('SIGCONT');
    for (let killed = 0; killed < kills; killed++) {
      // Not waited for, or on a busy machine the runs would be over. One that meets the crash as it starts gives up.
      hire();
      await strike('SIGKILL');
    }
    const { total: unfinished } = await client.list({ status: 'active' });
    assert(unfinished > 0, 'the runs were over before the server crashed');
    await server.crash();
    await setTimeout(2000);
    await server.begin();

    const outputs = await Promise.all(runs.map(({ result }) => result));
    assert.deepEqual(outputs.map(comparable), expected.map(comparable));
    for (const { id } of runs) {
      const entries = await options.store.read(id, 0);
      assert(entries.every(({ cursor }, at) => cursor === at + 1) && finishedIn(entries).length > 0);
    }
    assertOnce(linesOf(env.TRIAL_LEDGER));
    const [{ count: staleWrites }] = await query(url, STALE_WRITES);
    return { finished: outputs.length, unfinished, staleWrites, takeovers };
  } finally {
    for (const { child } of workers.values()) child.kill('SIGKILL');
    await Promise.all([client.stop(), local.stop(), ...[...workers.values()].map(({ ended }) => ended)]);
    rmSync(folder, { recursive: true, force: true });
  }
}
