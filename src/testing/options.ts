import { z } from 'zod';
import { parse } from '../runtime/base/validate.ts';

export const callbackSchema = z.custom((given) => typeof given === 'function', 'expected a function');

/** For options that say, by name, what may happen. */
export const choicesSchema = z.record(z.string(), z.array(z.unknown(), 'expected a list').min(1, 'expected a choice'));

const SHARED = {
  input: z.unknown(),
  inputs: z.array(z.unknown()).min(1),
  context: z.unknown(),
  replies: choicesSchema,
  events: z.array(z.looseObject({ type: z.string() })),
  invariants: z.union([z.array(callbackSchema), z.record(z.string(), callbackSchema)], 'expected functions, by name'),
  beforeEach: callbackSchema,
  patienceMs: z.number().min(1),
  hooks: z.unknown(),
  supervision: z.unknown(),
};

/** Makes the function that checks the options of `paths` or `check`, and fills in the defaults. */
export function settingsReader<Settings>(
  call: string,
  own: z.ZodRawShape,
  defaults: Settings,
): (options: object) => Settings {
  const schema = z
    .strictObject({ ...own, ...SHARED })
    .partial()
    .refine(({ input, inputs }) => input === undefined || !inputs, 'Give `input` or `inputs`, not both.');
  return (options) => {
    parse(schema, options, `An option of ${call}`);
    return { ...defaults, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) };
  };
}
