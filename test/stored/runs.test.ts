import { copyFileSync } from 'node:fs';
import { sqlite } from 'rolechart/sqlite';
import { describe } from 'vitest';
import { tempPath } from '../sqlite/files.ts';
import { storedRuns } from './suite.ts';
import { fixture, loadSqlite } from './version-1.ts';

describe('from the file that the release made', () =>
  storedRuns(() => {
    const path = tempPath();
    copyFileSync(fixture('runs.db'), path);
    return sqlite(path);
  }));

describe('from a dump', () => storedRuns((sample) => sqlite(loadSqlite(tempPath(), [sample]))));
