#!/usr/bin/env node
import { reportFailure } from './exit.ts';
import { createProgram } from './program.ts';

// A reader that has left, as `| head` does, is no reason to drop work that is paid for.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, { json: process.argv.includes('--json') });
}
