import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { recordError } from '../runtime/api/errors.ts';
import { wrongUsage } from './exit.ts';

/** Room for the longest request that the team takes, in any script. */
const MAX_BYTES = 400_000;

async function read(source: Readable, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of source) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BYTES) break;
    }
  } catch (error) {
    throw wrongUsage(`${name} cannot be read: ${recordError(error).message}`);
  }
  if (size > MAX_BYTES) throw wrongUsage(`${name} is longer than ${MAX_BYTES / 1000} kB. Shorten the request.`);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
    if (!text.includes('\0')) return text;
  } catch {
    // Refused below: a guess at its encoding would send the model other words than were written.
  }
  throw wrongUsage(`${name} is not UTF-8 text. Save it as UTF-8.`);
}

/** The argument itself, the file that `--from` names, or standard input for `-` or for neither. */
export async function readRequest(argument: string | undefined, from: string | undefined): Promise<string> {
  if (argument !== undefined && from !== undefined) {
    throw wrongUsage('Give the request as an argument or with --from, not both.');
  }
  const path = from ?? (argument === '-' || (argument === undefined && !process.stdin.isTTY) ? '-' : undefined);
  const request =
    path === undefined
      ? argument
      : await (path === '-' ? read(process.stdin, 'Standard input') : read(createReadStream(path), path));
  if (request?.trim()) return request;
  throw wrongUsage('The request is empty. Give it as an argument, with --from <file>, or on standard input.');
}
