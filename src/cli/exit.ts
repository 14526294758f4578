import { CommanderError } from 'commander';
import { RunError, recordError, UsageError } from '../runtime/api/errors.ts';
import { printJson, safeBlock } from './terminal.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, interrupted: 130 } as const;

export const wrongUsage = (message: string): UsageError => new UsageError('invalid_argument', message);

// A chart passes on only an error's code, so the class does not tell.
const EXIT_BY_CODE = new Map<string, number>([
  ...[
    'invalid_argument',
    'invalid_input',
    'no_model',
    'no_price',
    'not_found',
    'missing_package',
    'missing_key',
    'sandbox_unavailable',
  ].map((code) => [code, EXIT.usage] as const),
  ['interrupted', EXIT.interrupted],
]);

/** The library's messages name its options. Here the fix is a flag. */
const REWORDINGS: readonly (readonly [string, readonly [RegExp, string]])[] = [
  ['missing_key', [/, or pass apiKey|(?<=Pass it using) the 'apiKey' parameter or/, '']],
  ['auth', [/, or apiKey/, '']],
  ['timeout', [/idleTimeoutMs/, '--idle-timeout']],
  ['no_price', [/Give the model `usdPerMillion`/, 'Give --input-price and --output-price']],
  ['unknown_model', [/Use a name/, 'Give --model a name']],
  ['connection', [/Check the base URL/, 'Check --base-url or OPENAI_BASE_URL']],
  ['bad_request', [/Check the base URL/, 'Check --base-url or OPENAI_BASE_URL']],
  ['bad_request', [/api: 'responses'/, '--api responses']],
  ['rate_limit', [/lower concurrency/, 'lower --concurrency']],
  ['context_length', [/Shorten it/, 'Lower --prompt-chars']],
  ['invalid_argument', [/as `step`, by/, 'as --step, by']],
  ['budget', [/^The budget of \S+ (\w+) .*/, '$& Raise --budget-$1.']],
];

export const optionsAsFlags = (text: string): string =>
  text.replace(
    /the option (editTests|acceptFailing|commands)\b/g,
    (_, name: string) => `--${name.replace(/[A-Z]/, '-$&').toLowerCase()}`,
  );

function inFlags(code: string, message: string): string {
  const inSeconds = (_: string, ms: string): string => `The budget of ${Number(ms) / 1000} seconds`;
  const text = optionsAsFlags(message).replace(/^The budget of (\d+) ms/, inSeconds);
  return REWORDINGS.reduce((said, [of, [pattern, flags]]) => (of === code ? said.replace(pattern, flags) : said), text);
}

function failureOf(error: unknown): { code: string; message: string } {
  if (error instanceof CommanderError) {
    return { code: 'invalid_argument', message: error.message.replace(/^error: /, '').replaceAll('\n', ' ') };
  }
  const { code = 'crash', message } = recordError(error);
  return { code, message: inFlags(code, message) };
}

/** Says why a command failed, with no stack, and returns the exit code. */
export function reportFailure(error: unknown, { json }: { json: boolean }): number {
  if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) {
    return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  }
  const failure = failureOf(error);
  process.stderr.write(`rolechart: ${safeBlock(failure.message)}\n`);
  if (json) printJson({ error: failure, usage: error instanceof RunError ? error.usage : undefined });
  return EXIT_BY_CODE.get(failure.code) ?? EXIT.failed;
}
