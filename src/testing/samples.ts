import type { Json } from '../../machines/message.ts';
import type { JsonSchema } from '../runtime/api/model.ts';

const MAX_SAMPLES = 8;
const MAX_DEPTH = 8;

const FORMATS: Readonly<Record<string, string>> = {
  'date-time': '2030-01-01T00:00:00Z',
  date: '2030-01-01',
  time: '00:00:00',
  email: 'someone@example.com',
  uri: 'https://example.com/',
  uuid: '00000000-0000-4000-8000-000000000000',
};

interface Keywords {
  readonly $ref?: string;
  readonly const?: Json;
  readonly enum?: readonly Json[];
  readonly anyOf?: readonly Keywords[];
  readonly oneOf?: readonly Keywords[];
  readonly type?: string | readonly string[];
  readonly format?: string;
  readonly properties?: Readonly<Record<string, Keywords>>;
  readonly required?: readonly string[];
  readonly items?: Keywords;
  readonly prefixItems?: readonly Keywords[];
  readonly minItems?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly exclusiveMaximum?: number;
}

/** A few values that fit the schema and differ in what charts branch on: booleans, enums, unions, bounds and emptiness. */
export function samplesOf(root: JsonSchema): Json[] {
  const samples = (schema: Keywords, depth: number): Json[] => {
    if (depth > MAX_DEPTH) return [];
    const inner = (part: Keywords): Json[] => samples(part, depth + 1);
    if (schema.$ref)
      return inner(
        schema.$ref
          .split('/')
          .slice(1)
          .reduce((part, key) => Object(part[key]), root),
      );
    if (schema.const !== undefined) return [schema.const];
    if (schema.enum) return [...schema.enum];
    const alternatives = schema.anyOf ?? schema.oneOf;
    if (alternatives) return alternatives.flatMap(inner);
    if (typeof schema.type === 'object') return schema.type.flatMap((type) => inner({ ...schema, type }));
    switch (schema.type) {
      case 'null':
        return [null];
      case 'boolean':
        return [true, false];
      case 'integer':
      case 'number':
        return numbers(schema);
      case 'array':
        return schema.prefixItems
          ? combinations(schema.prefixItems.map(inner))
          : lists(schema, inner(schema.items ?? {}));
      case 'object': {
        const fields = Object.entries(schema.properties ?? {})
          .map(([name, part]) => ({ name, values: inner(part) }))
          .filter(({ name, values }) => values.length > 0 || schema.required?.includes(name));
        const rows = combinations(fields.map(({ values }) => values));
        return rows.map((row) => Object.fromEntries(fields.map(({ name }, place) => [name, row[place]])));
      }
      default:
        return [FORMATS[schema.format ?? ''] ?? 'text'.padEnd(schema.minLength ?? 0, '.').slice(0, schema.maxLength)];
    }
  };
  return samples(root, 0);
}

function numbers({ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum }: Keywords): number[] {
  const step = type === 'integer' ? 1 : 1e-3;
  const low = minimum ?? (exclusiveMinimum === undefined ? undefined : exclusiveMinimum + step);
  const high = maximum ?? (exclusiveMaximum === undefined ? undefined : exclusiveMaximum - step);
  // zod gives every integer the bounds of the safe ones.
  const bounds = [high, low].filter((bound) => bound !== undefined && Math.abs(bound) < Number.MAX_SAFE_INTEGER);
  return bounds.length > 0 ? [...new Set(bounds as number[])] : [1];
}

function lists({ minItems = 0 }: Keywords, items: readonly Json[]): Json[] {
  const filled = items.slice(0, MAX_SAMPLES).map((item) => Array.from({ length: Math.max(1, minItems) }, () => item));
  return minItems === 0 ? [[], ...filled] : filled;
}

/** All of them if they are few, and otherwise enough for each value to be in one. */
function combinations(columns: readonly (readonly Json[])[]): Json[][] {
  if (columns.some((values) => values.length === 0)) return [];
  if (columns.reduce((count, values) => count * values.length, 1) <= MAX_SAMPLES) {
    return columns.reduce<Json[][]>(
      (rows, values) => rows.flatMap((row) => values.map((value) => [...row, value])),
      [[]],
    );
  }
  const length = Math.max(...columns.map((values) => values.length));
  return Array.from({ length }, (_, row) => columns.map((values) => values[row % values.length] as Json));
}
