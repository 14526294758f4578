import { z } from 'zod';
import type { Definition } from '../../runtime/api/runs.ts';
import { importOptional } from '../../runtime/base/optional-import.ts';
import { type Route, route } from '../route.ts';
import { A2A_PATH } from './card.ts';

export function a2aRoute(agent: Definition): Route {
  let loaded: Promise<typeof import('./rpc.ts')> | undefined;
  return route({
    id: 'a2a',
    method: 'POST',
    path: A2A_PATH,
    summary: 'A2A 1.0, over JSON-RPC.',
    body: z.unknown(),
    result: 'application/json',
    async handle(call) {
      loaded ??= importOptional('@a2a-js/sdk', 'A2A', () => import('./rpc.ts'));
      return (await loaded).answerRpc(call, agent);
    },
  });
}
