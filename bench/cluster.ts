// Three workers and 200 runs on a PostgreSQL of its own, with a worker frozen, two killed, and the server crashed.
// npx tsx bench/cluster.ts
import { startPostgres } from '../test/cluster/postgres.ts';
import { chaosTrial } from '../test/trials/chaos.ts';

const server = await startPostgres({ fsync: true });
try {
  const { finished, unfinished, staleWrites, takeovers } = await chaosTrial(server, {
    count: 200,
    kills: 2,
    paceMs: 4000,
  });
  console.log(`${finished} runs ended as they do in memory; ${unfinished} were unfinished when the server crashed.`);
  console.log(`Writes by a worker that had lost the run: ${staleWrites}`);
  for (const { signal, runs, seconds } of takeovers) {
    console.log(`${signal}: the worker's ${runs} runs were all taken over within ${seconds.toFixed(1)} s`);
  }
} finally {
  await server.stop();
}
