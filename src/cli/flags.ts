import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Json } from '../../machines/message.ts';
import { jsonOrText } from '../runtime/base/json.ts';
import { type StoreFlags, storeFlag } from './store.ts';

export interface ModelFlags {
  model?: string;
  /** It may hold a password or a key. */
  baseUrl?: string;
  api?: 'chat' | 'responses';
  reasoningEffort?: string;
  /** It may hold a key. */
  body?: { [field: string]: Json };
  stream?: boolean;
  requestsPerMinute?: number;
  tokensPerMinute?: number;
  maxTokens?: number;
  temperature?: number;
  retries?: number;
  idleTimeout?: number;
  inputPrice?: number;
  cachedInputPrice?: number;
  outputPrice?: number;
}

export interface BudgetFlags {
  budgetTurns?: number;
  budgetCalls?: number;
  budgetTokens?: number;
  budgetUsd?: number;
  budgetSeconds?: number;
}

export interface LogFlags {
  log?: string;
  logLevel?: string;
}

export interface OutputFlags extends LogFlags {
  json?: boolean;
}

export interface WatchFlags {
  view?: boolean;
  viewPort?: number;
  inspect?: boolean;
  inspectPort?: number;
  inspectText?: boolean;
  keepPrompts?: boolean;
}

/** What every command that runs roles takes. Like all flags, they are plain JSON. */
export type RunFlags = ModelFlags & BudgetFlags & StoreFlags & WatchFlags & OutputFlags;

export const DEFAULT_MODEL = 'gpt-6.1-sol';

export const PROVIDER_MODEL = /^\s*(anthropic|google):(.*)$/s;

export const providerOf = (model = ''): string => PROVIDER_MODEL.exec(model)?.[1] ?? 'openai';

/** OPENAI_BASE_URL fills the flag too, and that server must not get the key of another provider. */
export const baseUrlFor = (model: string | undefined, command: Command): string | undefined =>
  providerOf(model) === 'openai' || command.getOptionValueSource('baseUrl') === 'cli'
    ? command.opts().baseUrl
    : undefined;

/** The longest that a timer can wait. */
const MAX_SECONDS = 2_147_483;

const numberParser =
  (expected: string, fits: (value: number) => boolean) =>
  (text: string): number => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (Number.isFinite(value) && fits(value)) return value;
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };

export const wholeNumber = (least: number): ((text: string) => number) =>
  numberParser(`a whole number, ${least} or more`, (value) => Number.isSafeInteger(value) && value >= least);

export const amount = numberParser('a number, 0 or more', (value) => value >= 0);

export const seconds = numberParser(
  `a number of seconds, above 0 and at most ${MAX_SECONDS}`,
  (value) => value > 0 && value <= MAX_SECONDS,
);

export const portNumber = numberParser(
  'a port, from 0 to 65535',
  (value) => Number.isInteger(value) && value >= 0 && value <= 65_535,
);

function jsonObject(text: string): unknown {
  const value = jsonOrText(text);
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw new InvalidArgumentError('Expected a JSON object.');
}

export const toMs = (given: number | undefined): number | undefined => given && Math.ceil(given * 1000);

export function modelFlags(command: Command): Command {
  return command
    .hook('preAction', () => {
      if (!baseUrlFor(command.opts().model, command)) command.setOptionValue('baseUrl', undefined);
    })
    .optionsGroup('Model:')
    .addOption(
      new Option('-m, --model <name>', `a model, anthropic:<name> or google:<name> (default: ${DEFAULT_MODEL})`).env(
        'OPENAI_MODEL',
      ),
    )
    .addOption(new Option('--base-url <url>', 'an OpenAI-compatible server').env('OPENAI_BASE_URL'))
    .addOption(new Option('--api <api>', 'default: responses at OpenAI, else chat').choices(['chat', 'responses']))
    .option('--reasoning-effort <effort>', "such as none, low or high (default: the server's)")
    .option('--body <json>', "more fields for every request, or a provider's options", jsonObject)
    .option('--no-stream', 'do not stream replies')
    .option('--requests-per-minute <n>', 'rate limit for requests', wholeNumber(1))
    .option('--tokens-per-minute <n>', 'rate limit for tokens', wholeNumber(1))
    .option('--max-tokens <n>', 'the most tokens in one reply', wholeNumber(1))
    .option('--temperature <t>', "the sampling temperature (default: the server's)", amount)
    .option('--retries <n>', 'retries after a transient error (default: 3)', wholeNumber(0))
    .option('--idle-timeout <seconds>', 'how long the server may be silent (default: 300)', seconds)
    .option('--input-price <usd>', 'the price of a million prompt tokens', amount)
    .option('--cached-input-price <usd>', 'the same, when they are read from the cache', amount)
    .option('--output-price <usd>', 'the price of a million reply tokens', amount);
}

export function budgetFlags(command: Command): Command {
  return command
    .optionsGroup('Budget, for the whole run:')
    .option('--budget-turns <n>', 'turns of all roles (default: 200)', wholeNumber(1))
    .option('--budget-calls <n>', 'model calls', wholeNumber(1))
    .option('--budget-tokens <n>', 'tokens, in and out', wholeNumber(1))
    .option('--budget-usd <usd>', 'dollars; a model with no list price needs --input-price and --output-price', amount)
    .option('--budget-seconds <seconds>', 'running time', seconds);
}

export const portFlag = (flag: string): Option =>
  new Option(`--${flag}-port <port>`, `--${flag}, on this port`).argParser(portNumber).implies({ [flag]: true });

export function watchFlags(command: Command): Command {
  return command
    .optionsGroup('Watching, on loopback:')
    .option('--view', 'serve the local viewer, which makes no outside request')
    .addOption(portFlag('view'))
    .option('--inspect', "serve a page that opens Stately's hosted inspector")
    .addOption(portFlag('inspect'))
    .addOption(new Option('--inspect-text', '--inspect, with messages and contexts').implies({ inspect: true }))
    .option('--keep-prompts', 'store each prompt with its run, for "rolechart view"');
}

export function logFlags(command: Command): Command {
  const levels = ['trace', 'debug', 'info', 'warn', 'error'];
  return command
    .optionsGroup('Output:')
    .option('--log <file>', 'append a JSON line for each event; - is standard error')
    .addOption(new Option('--log-level <level>', 'the lowest level to log (default: info)').choices(levels));
}

export const outputFlags = (command: Command): Command =>
  logFlags(command).option('--json', 'print only the result on standard output, as JSON');

/** Add a command's own flags first: these open groups of their own in the help. */
export const runFlags = (command: Command): Command =>
  outputFlags(watchFlags(storeFlag(budgetFlags(modelFlags(command)))));
