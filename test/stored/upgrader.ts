// Upgrades the store at a path or a URL by listing its waits, and prints their runs.
import { postgres } from 'rolechart/cluster';
import { sqlite } from 'rolechart/sqlite';

const place = process.argv[2];
const store = place.startsWith('postgres:') ? postgres(place) : sqlite(place);
console.log((await store.waits()).waits.map(({ runId }) => runId).join());
await store.close();
