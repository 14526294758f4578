import type { StateValue } from 'xstate';

const numbers = new Intl.NumberFormat('en-US');

export const number = (value: number): string => numbers.format(value);

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.floor(ms / 1000), Math.floor(ms / 60_000)];
  return minutes < 60 ? `${minutes} m ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

export const money = (usd: number): string =>
  usd > 0 && usd < 0.0001 ? '<$0.0001' : `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

/** Swedish dates are ISO's, but in local time. */
export const timeOf = (at: number): string => new Date(at).toLocaleString('sv-SE');

export const pretty = (value: unknown): string => JSON.stringify(value, null, 2) ?? '';

export function stateName(value: StateValue | undefined = ''): string {
  if (typeof value === 'string') return value;
  return Object.entries(value)
    .map(([key, inner]) => [key, stateName(inner)].filter(Boolean).join(' › '))
    .join(', ');
}
