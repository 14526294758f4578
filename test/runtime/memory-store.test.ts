import { memoryStore } from 'rolechart';
import { storeContract } from './store-contract.ts';

storeContract(() => {
  const store = memoryStore();
  return () => store;
});
