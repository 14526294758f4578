import { z } from 'zod';

export const callbackSchema = z.custom((given) => typeof given === 'function', 'expected a function');

export const invariantsSchema = z.union(
  [z.array(callbackSchema), z.record(z.string(), callbackSchema)],
  'expected functions, by name',
);

export const withDefaults = <Defaults>(defaults: Defaults, options: object): Defaults => ({
  ...defaults,
  ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
});
