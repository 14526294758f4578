import { memoryStore } from 'rolechart';

const throughJson = (value) => JSON.parse(JSON.stringify(value));

/** A store for one run. `after(n)` makes another that holds what a kill after the n-th commit would have left. */
export function recordingStore() {
  const store = memoryStore();
  const commits = [];
  let created = null;
  return {
    ...store,
    commits,
    create(run) {
      created ??= throughJson(run);
      return store.create(run);
    },
    append(lease, commit) {
      commits.push(throughJson(commit));
      return store.append(lease, commit);
    },
    async after(count) {
      const copy = memoryStore();
      await copy.create(created);
      const lease = await copy.claim(created.id, 0);
      for (const commit of commits.slice(0, count)) await copy.append(lease, throughJson(commit));
      return copy;
    },
  };
}
