import { stripVTControlCharacters } from 'node:util';

// Control characters move the cursor or command the terminal, and these marks reorder what is shown.
const UNSAFE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, a server or a file, with nothing left that a terminal would obey. Lines and tabs stay. */
export const safeText = (text: string): string => stripVTControlCharacters(text).replace(UNSAFE, '');

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** For text that a person approves: what a terminal would obey is spelled out, not dropped. */
export const visibleText = (text: string): string => text.replace(UNSAFE, escaped);

/** Safe text on one line. */
export const safeLine = (text: string): string => safeText(text).replace(/\s+/g, ' ').trim();

/** Later lines are indented, so that none can pass for a line of ours. */
export const safeBlock = (text: string, indent = '  '): string => safeText(text).trim().replaceAll('\n', `\n${indent}`);

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** JSON escapes only some of what is unsafe. The rest is escaped here, which leaves the value as it is. */
export function printJson(value: unknown): void {
  print(visibleText(JSON.stringify(value, null, 2)));
}

/** Where words for a person go: with `--json`, standard output holds only the result. */
export const screenFor = ({ json }: { json?: boolean }): NodeJS.WriteStream => (json ? process.stderr : process.stdout);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;

/** Such as 0:07 or 1:02:03. */
export function clockTime(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const padded = (part: number): string => String(part).padStart(2, '0');
  return `${hours > 0 ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}
