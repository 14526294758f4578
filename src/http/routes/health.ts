import { z } from 'zod';
import { type Route, route } from '../route.ts';

export const healthRoute: Route = route({
  id: 'health',
  method: 'GET',
  path: '/health',
  summary: 'Whether the system runs and its store answers. It needs no credentials.',
  result: z.object({ status: z.literal('ok') }),
  async handle({ service }) {
    await service.runs.store.get('health');
    return { status: 'ok' as const };
  },
});
