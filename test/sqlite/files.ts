import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A path in a new folder, which is removed when the test ends. */
export function tempPath(name = 'runs.db') {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}
