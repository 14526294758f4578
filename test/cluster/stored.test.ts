import { postgres } from 'rolechart/cluster';
import { afterAll, beforeAll } from 'vitest';
import { storedCommands, storedJobs, storedRuns } from '../stored/suite.ts';
import { loadPostgres } from '../stored/version-1.ts';
import { query, startPostgres } from './postgres.ts';

let server = null;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

async function databaseWith(sample) {
  const url = await server.database();
  await loadPostgres((sql, values) => query(url, sql, values), [sample]);
  return url;
}
const storeWith = async (sample) => postgres(await databaseWith(sample));

storedRuns(storeWith);
storedJobs(storeWith);
storedCommands(databaseWith);
