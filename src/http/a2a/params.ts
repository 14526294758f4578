import { z } from 'zod';
import { MAX_PAGE, wholeNumber } from '../routes/schemas.ts';

/** In the order of their numbers, from 0. */
const STATES = [
  'TASK_STATE_UNSPECIFIED',
  'TASK_STATE_SUBMITTED',
  'TASK_STATE_WORKING',
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_INPUT_REQUIRED',
  'TASK_STATE_REJECTED',
  'TASK_STATE_AUTH_REQUIRED',
] as const;

export type State = (typeof STATES)[number];

const camelCase = (name: string): string => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

/** As ProtoJSON reads an object: a field may be in snake_case, and one that is null is not set. */
const proto = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((given) => {
    if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
    const fields = Object.entries(given).filter(([, value]) => value !== null);
    return Object.fromEntries(fields.map(([name, value]) => [camelCase(name), value]));
  }, z.object(shape));

const Id = z.string().regex(/^\P{Cc}{1,256}$/u, 'expected 1 to 256 characters');
const OptionalId = z.preprocess((given) => given || undefined, Id.optional());
const historyLength = wholeNumber(0).optional();
const text = z.string().optional();

const Part = proto({ text, raw: text, url: text, data: z.unknown().optional(), filename: text, mediaType: text });

export const SendParams = proto({
  message: proto({
    messageId: Id,
    contextId: OptionalId,
    taskId: OptionalId,
    parts: z.array(Part).default([]),
    metadata: z.looseObject({}).optional(),
  }),
  configuration: proto({
    historyLength,
    returnImmediately: z.boolean().optional(),
    taskPushNotificationConfig: z.unknown().optional(),
  }).prefault({}),
});

export const TaskParams = proto({ id: Id, historyLength });

export const ListParams = proto({
  contextId: OptionalId,
  status: z.preprocess(
    (given) => (typeof given === 'number' ? (STATES[given] ?? given) : given),
    z.enum(STATES).optional(),
  ),
  pageSize: wholeNumber(1, MAX_PAGE).default(50),
  pageToken: z.coerce.string().default(''),
  historyLength,
  statusTimestampAfter: z.coerce.date().optional(),
  includeArtifacts: z.boolean().optional(),
});

export type GivenPart = z.output<typeof Part>;
export type GivenMessage = z.output<typeof SendParams>['message'];
