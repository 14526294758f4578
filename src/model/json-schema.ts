import { z } from 'zod';
import type { JsonSchema } from '../runtime/model.ts';

const cache = new WeakMap<z.ZodType, JsonSchema>();

/** Describes what a model must write, which is the schema's input: defaults and transforms apply afterwards. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const known = cache.get(schema);
  if (known) return known;
  const { $schema: _draft, ...described } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  cache.set(schema, described);
  return described;
}
