import { z } from 'zod';
import { ServedConversation } from '../conversation.ts';
import { type Route, route } from '../route.ts';
import { ServedRun } from '../run.ts';
import { MAX_PAGE, Wait, wholeNumber } from './schemas.ts';

export const waitsRoute: Route = route({
  id: 'listWaits',
  method: 'GET',
  path: '/waits',
  summary: `List what waits for a person in the caller's runs and conversations. A page looks at ${MAX_PAGE} of them.`,
  query: z.object({ offset: wholeNumber(0).default(0) }),
  result: z.object({
    waits: z.array(Wait.extend({ path: z.string().describe('Where to post the answer.') })),
    next: z.int().optional().describe('The offset of the next page, if there is one.'),
  }),
  async handle(call) {
    const { service, caller, query } = call;
    const filter = { owner: caller.owner, status: 'active', limit: MAX_PAGE, offset: query.offset } as const;
    const { runs, total } = await service.runs.store.list(filter);
    const waits = [];
    for (const record of runs) {
      const workflow = record.kind === 'workflow' && service.workflows.get(record.name);
      const conversation = record.kind === 'role' ? ServedConversation.of(call, record) : undefined;
      const thread = workflow ? new ServedRun(call, workflow, record.id) : conversation;
      const parts = conversation ? ['roles', record.name, 'conversations', conversation.name] : ['runs', record.id];
      for (const wait of (await thread?.history())?.waits ?? []) {
        waits.push({ ...wait, path: `/${[...parts, 'waits', wait.id].map(encodeURIComponent).join('/')}` });
      }
    }
    const next = query.offset + MAX_PAGE;
    return { waits, next: next < total ? next : undefined };
  },
});
