// Starts a run whose model never answers, to be killed.
import { agent, createSystem, team } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';

function call() {
  console.log('calling');
  return new Promise(() => {});
}

const system = createSystem({ store: sqlite(process.argv[2]), model: { name: 'slow', call } });
system.start(team({ name: 'desk', roles: [agent({ name: 'Alice', on: ['Request'] })] }), 'Go', { id: 'victim' });
