export { type ClusterOptions, cluster } from './cluster.ts';
export { postgres } from './store.ts';
