import { sqlite } from 'rolechart/sqlite';
import { tempPath } from '../sqlite/files.ts';
import { storedCommands, storedJobs } from './suite.ts';
import { loadSqlite } from './version-1.ts';

const fileWith = (sample) => loadSqlite(tempPath(), [sample]);

storedJobs((sample) => sqlite(fileWith(sample)));
storedCommands(fileWith);
