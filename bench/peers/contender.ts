import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

/** One agent with a memory of its own. */
export interface Talker {
  ask(text: string): Promise<string>;
  /** Like `ask`, for a turn that can be broken off. It is missing if the library cannot do that. */
  askInterruptibly?(text: string): { readonly answer: Promise<unknown>; interrupt(): void };
  stop(): unknown;
}

export interface Stage {
  /** Awaited in each model call. Without it the model answers at once. */
  readonly think?: () => Promise<unknown>;
  /** With it, the model calls this tool once in each turn before it answers. */
  readonly tool?: (input: { city: string }) => Promise<string>;
}

/** Makes once whatever the library's docs make once, and returns how to start one more agent. */
export type Contender = (stage: Stage) => () => Talker;

export const INSTRUCTIONS = 'Answer questions about the weather.';
export const QUESTION = 'Will it rain in Oslo?';
export const ANSWER = 'Yes, all day.';
export const TOOL = { name: 'weather', description: 'The weather in a city', input: z.object({ city: z.string() }) };
export const ARGUMENTS = { city: 'Oslo' };

let calls = 0;
export const newCallId = (): string => `call_${++calls}`;

export const after = (ms: number) => (): Promise<void> => sleep(ms);

export function abortable(ask: (signal: AbortSignal) => Promise<unknown>): {
  answer: Promise<unknown>;
  interrupt(): void;
} {
  const controller = new AbortController();
  return { answer: ask(controller.signal), interrupt: () => controller.abort() };
}
