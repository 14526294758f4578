import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Json } from '../../machines/message.ts';
import { parseLeniently } from '../runtime/base/json-schema.ts';
import { type Found, findJson, findScalar } from './json-scan.ts';
import { type ReplyText, unusable, wholeAnswer } from './reasoning.ts';

const SHOWN_ISSUES = 8;

/** The one JSON value in a reply that passes the schema: `raw` as JSON, `value` as the schema made it. */
export function readJson<Schema extends z.ZodType>(
  schema: Schema,
  reply: ReplyText,
): { raw: Json; value: z.output<Schema> } {
  const text = wholeAnswer(reply).trim();
  const scalar = findScalar(unwrapped(text));
  const found = scalar ? [scalar] : findJson(text);
  const passing = found.flatMap((candidate) => {
    if (!('value' in candidate)) return [];
    const { result, json } = parseLeniently(schema, candidate.value);
    return result.success ? [{ raw: json, value: result.data, size: candidate.size }] : [];
  });

  const [first] = passing;
  const largest = found.reduce<Found | undefined>((a, b) => (a && a.size >= b.size ? a : b), undefined);
  if (!largest) throw unusable('The reply holds no JSON. It must be one JSON value and nothing else.');
  // Beside a larger value that is broken, a small one that passes is an aside, such as "[1]" or "{}", not the answer.
  if ('fault' in largest) {
    throw unusable(`The JSON is not valid: ${largest.fault}. Inside strings, escape every quote and backslash.`);
  }
  if (!first || (first.size <= '[10]'.length && !parseLeniently(schema, largest.value).result.success)) {
    throw unusable(`The JSON does not fit the schema. ${issuesOf(schema, largest.value)}`);
  }
  if (passing.some(({ raw }) => !isDeepStrictEqual(raw, first.raw))) {
    throw unusable('The reply is ambiguous: it holds several JSON values that differ. Give exactly one.');
  }
  return { raw: first.raw, value: first.value };
}

/** Without a fence or an end-of-text token around it. */
function unwrapped(text: string): string {
  const bare = text.replace(/<\|\w{1,30}\|>$/, '');
  return /^```\w*\r?\n(.*)\n```$/s.exec(bare)?.[1] ?? /^`([^`]+)`$/.exec(bare)?.[1] ?? bare;
}

function issuesOf(schema: z.ZodType, value: Json): string {
  const issues = parseLeniently(schema, value).result.error?.issues ?? [];
  const shown = issues
    .slice(0, SHOWN_ISSUES)
    .map(({ path, message }) => `${z.core.toDotPath(path) || 'The value'}: ${message}`);
  if (issues.length > SHOWN_ISSUES) shown.push(`and ${issues.length - SHOWN_ISSUES} more`);
  return `${shown.join('; ')}.`;
}
