import { z } from 'zod';
import type { Definition, OpenWait, RunRecord } from '../../runtime/api/runs.ts';
import { conversationName } from '../conversation.ts';
import type { Caller } from '../options.ts';
import { notFound } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { Thread } from '../thread.ts';
import { answerRoute } from './answer.ts';
import { MAX_PAGE, Wait, wholeNumber } from './schemas.ts';

const servedAs = ({ service }: Call, { kind, name }: Pick<OpenWait, 'kind' | 'name'>): Definition | undefined =>
  (kind === 'role' ? service.roles : service.workflows).get(name);

/** An owner reaches no more by a desk's path than by their own. */
const reaches = ({ owner, allWaits }: Caller, run: RunRecord): boolean =>
  allWaits === true ||
  (run.owner === owner && (run.kind !== 'role' || conversationName(run.name, owner, run.id) !== undefined));

/** Where this caller can answer it. Nothing if this handler does not lead there. */
function pathTo(call: Call, open: OpenWait): string | undefined {
  const { runId, kind, name, wait } = open;
  if (!servedAs(call, open)) return undefined;
  if (call.caller.allWaits === true) return `/waits/${wait.id}?${new URLSearchParams({ run: runId })}`;
  const conversation = conversationName(name, call.caller.owner, runId);
  const parts = kind === 'role' ? conversation && ['roles', name, 'conversations', conversation] : ['runs', runId];
  return parts ? `/${[...parts, 'waits', wait.id].map(encodeURIComponent).join('/')}` : undefined;
}

export const waitRoutes: Route[] = [
  route({
    id: 'listWaits',
    method: 'GET',
    path: '/waits',
    summary:
      "List what waits for a person, the oldest first: the caller's own, or everybody's if the server allows it.",
    query: z.object({
      limit: wholeNumber(1, MAX_PAGE).default(MAX_PAGE),
      after: z.string().max(100).optional().describe('As the page before gave it.'),
      offset: wholeNumber(0).default(0),
    }),
    result: z.object({
      waits: z.array(
        Wait.extend({
          owner: z.string().optional(),
          openedAt: z.number(),
          path: z.string().describe('Where to post the answer.'),
        }),
      ),
      after: z.string().optional().describe('Set if there are more. It skips none when others are answered meanwhile.'),
      next: z.int().optional().describe('The offset of the next page, if there is one.'),
    }),
    async handle(call) {
      const { service, caller, query } = call;
      const page = await service.system.waits({ ...query, owner: caller.allWaits === true ? undefined : caller.owner });
      const waits = page.waits.flatMap((open) => {
        const path = pathTo(call, open);
        return path ? { ...open.wait, owner: open.owner, openedAt: open.openedAt, path } : [];
      });
      const byOffset = page.next !== undefined && query.after === undefined;
      return { waits, after: page.next, next: byOffset ? query.offset + query.limit : undefined };
    },
  }),
  answerRoute({
    id: 'answerAnyWait',
    path: '/waits/{waitId}',
    query: { run: z.string().max(256).describe("As the wait's `path` has it.") },
    async find(call) {
      const { run } = call.query as { run: string };
      const record = await call.service.runs.store.get(run);
      const definition = record && reaches(call.caller, record) && servedAs(call, record);
      if (!definition) throw notFound('wait', call.param('waitId'));
      // It acts for the owner, who may be nobody, with the caller's own `mayAnswer`.
      return new Thread({ ...call, caller: { ...call.caller, owner: record.owner as string } }, definition, run);
    },
  }),
];
