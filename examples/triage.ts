// Alerts come in bursts. RxJS turns each burst into one message, so the agent takes one turn for it.
import { agent, createSystem, openai } from 'rolechart';
import { buffer, concat, connect, debounceTime, distinct, filter, from, map, mergeMap, timer } from 'rxjs';
import { z } from 'zod';

const burst = (afterMs: number, alerts: string[]) => timer(afterMs).pipe(mergeMap(() => from(alerts)));
const alerts$ = concat(
  burst(0, ['db-1: disk 97% full', 'api: 502 from db-1', 'api: 502 from db-1', 'checkout: payments time out']),
  burst(500, ['staging: certificate expires in 20 days']),
);

const incidents$ = alerts$.pipe(
  distinct(),
  connect((shared$) => shared$.pipe(buffer(shared$.pipe(debounceTime(100))))),
  filter((alerts) => alerts.length > 0),
  map((alerts) => ({ from: 'Monitor', content: alerts.join('\n') })),
);

await using system = createSystem({ model: openai('gpt-6.1-sol') });
const onCall = system.spawn(
  agent({
    name: 'OnCall',
    instructions: 'You triage alerts. Name the likely root cause, and page only if customers are hit.',
    window: { tokens: 4000 },
  }),
);

system.subscribe(onCall, incidents$, ({ data }) => console.log(`${data.action}: ${data.cause}`), {
  output: z.object({ cause: z.string(), action: z.enum(['page', 'ticket', 'ignore']) }),
  // If the model falls behind, the oldest bursts go, each with a `subscription.dropped` event.
  buffer: { limit: 10, overflow: 'drop-oldest' },
});
await system.join();
