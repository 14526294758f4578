import { sqlite } from 'rolechart/sqlite';
import { storeContract } from '../runtime/store-contract.ts';
import { tempPath } from './files.ts';

storeContract(() => {
  const path = tempPath();
  return () => sqlite(path);
});
