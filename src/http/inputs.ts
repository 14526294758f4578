import type { Json } from '../../machines/message.ts';
import type { Wait } from '../runtime/api/events.ts';
import type { JsonSchema } from '../runtime/api/model.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { jsonSchemaOf } from '../runtime/base/validate.ts';
import { badField } from './problems.ts';

/** What Agent Protocol and A2A carry, where a workflow or a wait wants a value of its own schema. */
export interface Said {
  readonly text?: string;
  readonly data?: unknown;
}

type Shape = { type?: string; properties?: Record<string, Shape>; required?: string[]; enum?: unknown[] };

const shapeOf = (workflow: AnyWorkflow): Shape => jsonSchemaOf(workflow.input) as Shape;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function hasField(shape: Shape, name: string): boolean {
  const { anyOf = [], oneOf = [], allOf = [] } = shape as Record<string, Shape[]>;
  return shape.properties?.[name] !== undefined || [...anyOf, ...oneOf, ...allOf].some((part) => hasField(part, name));
}

/** A workflow whose input has a `dir` works on files. The server gives each of its runs a folder. */
export const worksInFolder = (workflow: AnyWorkflow): boolean => hasField(shapeOf(workflow), 'dir');

export const isSoftwareTeam = (workflow: AnyWorkflow): boolean =>
  worksInFolder(workflow) && shapeOf(workflow).properties?.job?.enum?.includes('build') === true;

export function withFolder(input: unknown, dir: string, under: string): unknown {
  if (isRecord(input) && 'dir' in input) throw badField(`${under}.dir`, 'is chosen by the server');
  return isRecord(input) || input === undefined ? { ...input, dir } : input;
}

/** What a caller may send as the workflow's input. */
export function publicInputSchema(workflow: AnyWorkflow): JsonSchema {
  const shape = shapeOf(workflow);
  if (!shape.properties?.dir) return shape as JsonSchema;
  const { dir: _, ...properties } = shape.properties;
  return { ...shape, properties, required: shape.required?.filter((name) => name !== 'dir') } as JsonSchema;
}

function asJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The field that text goes into: `request`, or else the one required string that is still missing. */
function textField({ properties = {}, required = [] }: Shape, given: object): string | undefined {
  if (properties.request && !('request' in given)) return 'request';
  const missing = required.filter((name) => !(name in given) && name !== 'dir');
  const strings = missing.filter((name) => properties[name]?.type === 'string' && !properties[name].enum);
  return strings.length === 1 ? strings[0] : undefined;
}

export function inputFrom(workflow: AnyWorkflow, { text, data }: Said, under: string): unknown {
  const shape = shapeOf(workflow);
  const fields = isRecord(data) && Object.keys(data).length > 0 ? data : undefined;
  if (shape.type !== 'object') {
    if (!text) return data;
    if (fields) return { content: text, data };
    return workflow.input.safeParse(text).success ? text : (asJson(text) ?? text);
  }
  const written = text && !fields ? asJson(text) : undefined;
  const given = { ...(isSoftwareTeam(workflow) && { job: 'build' }), ...(isRecord(written) ? written : fields) };
  if (!text || isRecord(written)) return given;
  const field = textField(shape, given);
  if (field) return { ...given, [field]: text };
  const names = Object.keys((publicInputSchema(workflow) as Shape).properties ?? {}).join(', ');
  throw badField(under, `no field of ${workflow.name} takes the text. Give its fields as JSON: ${names}`);
}

const YES_OR_NO = new Map([
  ['yes', true],
  ['no', false],
]);

/** Text answers a wait for a string as it is. For any other it is JSON, or `yes` or `no`. */
export function answerFrom({ schema }: Wait, { text = '', data }: Said): Json {
  if (data !== undefined) return data as Json;
  const shape = schema as Shape | undefined;
  if (!shape || shape.type === 'string') return text;
  const value = YES_OR_NO.get(text.trim().toLowerCase()) ?? asJson(text) ?? text;
  const [only, ...others] = shape.required ?? [];
  return (only !== undefined && others.length === 0 && !isRecord(value) ? { [only]: value } : value) as Json;
}

/** For people who read a protocol's text. */
export const describeWaits = (waits: readonly Wait[]): string =>
  waits
    .map(({ name, data }) => `Waiting for "${name}"${data === undefined ? '.' : `: ${JSON.stringify(data)}`}`)
    .join('\n');

/** A team's last message, a string as it is, and anything else as JSON. */
export function describeOutput(output: unknown): string {
  const content = isRecord(output) && isRecord(output.last) ? output.last.content : output;
  return typeof content === 'string' ? content : (JSON.stringify(content) ?? '');
}
