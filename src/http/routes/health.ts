import { z } from 'zod';
import { StoreError } from '../../runtime/api/errors.ts';
import { settlesIn } from '../../runtime/store/deadline.ts';
import { type Route, route } from '../route.ts';

/** A store waits out an outage for much longer than whoever asks here will. */
const PATIENCE_MS = 3000;

export const healthRoute: Route = route({
  id: 'health',
  method: 'GET',
  path: '/health',
  summary: 'Whether the system runs and its store answers. It needs no credentials.',
  result: z.object({ status: z.literal('ok') }),
  async handle({ service }) {
    const asked = service.runs.store.get('health');
    if (!(await settlesIn(PATIENCE_MS, asked))) throw new StoreError('store', 'The store does not answer.');
    await asked;
    return { status: 'ok' as const };
  },
});
