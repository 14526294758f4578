// How a zod schema is shown to a model, and how the model's JSON is read back.
import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import type { JsonSchema, ModelRequest } from '../api/model.ts';
import { jsonOrText, roundedIn } from './json.ts';

const jsonSchemas = new WeakMap<z.ZodType, JsonSchema>();
/** The fields that no JSON can fill, until a model has been shown the schema. */
const unfillable = new WeakMap<JsonSchema, string[]>();

const TEXT_FORMS = new Map<string, JsonSchema>([
  ['date', { type: 'string', format: 'date-time' }],
  ['bigint', { type: 'string', pattern: '^-?[0-9]+$' }],
]);
const NO_FORM = new Set(['map', 'set', 'custom', 'symbol', 'function', 'nan', 'file']);

/** What a value must look like before it is parsed. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  let known = jsonSchemas.get(schema);
  if (!known) {
    const fields = new Set<string>();
    const { $schema: _, ...rest } = z.toJSONSchema(schema, {
      io: 'input',
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema, path }) {
        const { type } = zodSchema._zod.def;
        Object.assign(jsonSchema, TEXT_FORMS.get(type));
        if (NO_FORM.has(type))
          fields.add(`${path.filter((key) => key !== 'properties').join('.') || 'the value'} (${type})`);
      },
    });
    known = JSON.parse(JSON.stringify(rest)) as JsonSchema;
    jsonSchemas.set(schema, known);
    if (fields.size > 0) unfillable.set(known, [...fields]);
  }
  return known;
}

/** Stands in for a schema that another process has. It makes the same prompts, but lacks the refinements. */
export function schemaFrom(jsonSchema: JsonSchema): z.ZodType {
  const schema = z.fromJSONSchema(jsonSchema);
  jsonSchemas.set(schema, jsonSchema);
  return schema;
}

/** Each is given once in a process. */
export function takeSchemaWarnings({ schema, tools = [] }: ModelRequest): string[] {
  const shown = schema ? [...tools, { name: '', parameters: schema }] : tools;
  return shown.flatMap(({ name, parameters }) => {
    const fields = unfillable.get(parameters);
    if (!fields) return [];
    unfillable.delete(parameters);
    const what = name ? `the tool ${name}` : 'the reply';
    return `JSON Schema cannot express a part of ${what}, so the model is not told what to give: ${fields.join(', ')}.`;
  });
}

export interface Lenient<Value> {
  readonly result: z.ZodSafeParseResult<Value>;
  /** The JSON with the model's small mistakes repaired. Dates and big integers are still text. */
  readonly json: Json;
}

/** Each pass repairs all that it can see, and so may bring one more level into view. */
const MAX_PASSES = 8;

/**
 * Parses what a model wrote. Only what the schema rejects is fixed, and only where nothing is lost: `null` for a field
 * that may be left out, a list or an object as a JSON string, and a date or a big integer as text.
 */
export function parseLeniently<Schema extends z.ZodType>(schema: Schema, given: unknown): Lenient<z.output<Schema>> {
  const passes = mending<z.output<Schema>>(schema, given);
  let step = passes.next();
  while (!step.done) step = passes.next(schema.safeParse(step.value));
  return step.value;
}

export async function parseLenientlyAsync<Value>(schema: z.ZodType<Value>, given: unknown): Promise<Lenient<Value>> {
  const passes = mending<Value>(schema, given);
  let step = passes.next();
  while (!step.done) step = passes.next(await schema.safeParseAsync(step.value));
  return step.value;
}

/** Yields each value to be parsed. */
function* mending<Value>(
  schema: z.ZodType,
  given: unknown,
): Generator<unknown, Lenient<Value>, z.ZodSafeParseResult<Value>> {
  const first = yield given;
  const isMendable = first.error?.issues.some((issue) => mendsFor(issue, ['root'], { root: given }));
  if (!isMendable) return { result: first, json: given as Json };
  // The root is a field too, so that it can be replaced like any other.
  const [value, json] = [{ root: structuredClone(given) }, { root: structuredClone(given) }];
  // In a record, the key itself says something.
  const fields = fieldNames(jsonSchemaOf(schema));
  const losesNothing = ({ path, to }: Mend): boolean => to !== undefined || fields.includes(path.at(-1) as string);
  let result: z.ZodSafeParseResult<Value> = first;
  for (let pass = 0; result.error && pass < MAX_PASSES; pass++) {
    const mends: Mend[] = result.error.issues
      .flatMap((issue) => mendsFor(issue, ['root'], value) ?? [])
      .filter(losesNothing);
    if (mends.length === 0) break;
    for (const { path, to, isTyped } of mends) {
      put(value, path, to);
      if (!isTyped) put(json, path, structuredClone(to));
    }
    result = yield value.root;
  }
  return { result, json: (result.success ? json.root : given) as Json };
}

function fieldNames(node: unknown): string[] {
  if (typeof node !== 'object' || node === null) return [];
  return [...Object.keys(Object(Object(node).properties)), ...Object.values(node).flatMap(fieldNames)];
}

interface Mend {
  readonly path: readonly PropertyKey[];
  /** With none, the field is taken out. */
  readonly to?: unknown;
  /** Whether that is no JSON. */
  readonly isTyped?: true;
}

const at = (root: unknown, path: readonly PropertyKey[]): unknown =>
  path.reduce((part, key) => (Object.hasOwn(Object(part), key) ? Object(part)[key] : undefined), root);

function put(root: object, path: readonly PropertyKey[], to: unknown): void {
  const [parent, key] = [Object(at(root, path.slice(0, -1))), path.at(-1) as PropertyKey];
  if (to === undefined) delete parent[key];
  else parent[key] = to;
}

function mendsFor(issue: z.core.$ZodIssue, above: readonly PropertyKey[], root: object): Mend[] | undefined {
  const path = [...above, ...issue.path];
  const given = at(root, path);
  if (given === null) return path.length > 1 && typeof path.at(-1) === 'string' ? [{ path }] : undefined;
  if (issue.code === 'invalid_union') {
    const options = issue.errors.map((issues) => issues.map((inner) => mendsFor(inner, path, root)));
    return options.find((mends) => mends.every(Boolean))?.flatMap((mends) => mends ?? []);
  }
  if (issue.code !== 'invalid_type') return undefined;
  const { expected } = issue;
  if (
    expected === 'bigint' &&
    (Number.isSafeInteger(given) || (typeof given === 'string' && /^-?\d{1,1000}$/.test(given)))
  ) {
    return [{ path, to: BigInt(given as string), isTyped: true }];
  }
  if (typeof given !== 'string') return undefined;
  if (expected === 'date') return isDate(given) ? [{ path, to: new Date(given), isTyped: true }] : undefined;
  const to = ['array', 'tuple', 'object', 'record'].includes(expected) && jsonOrText(given);
  return typeof to === 'object' && to !== null && !roundedIn(given) ? [{ path, to }] : undefined;
}

/** A time with no zone would be read in that of this machine. */
const isDate = (text: string): boolean => z.regexes.date.test(text) || z.regexes.datetime({ offset: true }).test(text);
