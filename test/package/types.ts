// Compiled by manual.test.ts, and never run. Each marked line must be an error.
import {
  type ActionScope,
  agent,
  ask,
  type ChartRoleOptions,
  createSystem,
  debate,
  type EventOf,
  fanOut,
  type Json,
  role,
  stub,
  team,
  tool,
  workflow,
} from 'rolechart';
import { softwareTeam } from 'rolechart/software';
import { check, paths } from 'rolechart/testing';
import { of } from 'rxjs';
import { expectTypeOf } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const system = createSystem();
const Verdict = z.object({ ok: z.boolean(), score: z.string().transform(Number) });
type Verdict = { ok: boolean; score: number };

const weather = tool({
  name: 'weather',
  input: z.object({ city: z.string(), days: z.number().default(1) }),
  needsApproval: ({ days }) => days > 7,
  async run(input, { wait, step, model }) {
    expectTypeOf(input).toEqualTypeOf<{ city: string; days: number }>();
    expectTypeOf(await wait('verdict', { schema: Verdict })).toEqualTypeOf<Verdict>();
    expectTypeOf(await model.object(Verdict, 'Well?')).toEqualTypeOf<Verdict>();
    expectTypeOf(await step('count', async () => 1)).toEqualTypeOf<number>();
    // @ts-expect-error The schema has no such field.
    return input.country;
  },
});
// @ts-expect-error The function wants another input than the schema gives.
tool({ name: 'wrong', input: z.object({ city: z.string() }), run: (input: { city: number }) => input.city });

const critic = agent({ name: 'Critic', tools: [weather, tool({ name: 'time', run: () => 'noon' })] });
const handle = system.spawn(critic);

const { data } = await handle.ask('Well?', { output: Verdict });
expectTypeOf(data.score).toEqualTypeOf<number>();
// @ts-expect-error The schema has no such field.
data.reason;
// @ts-expect-error With no schema, nothing is known of the data.
(await handle.ask('Well?')).data.ok;
// @ts-expect-error A message needs `content`.
handle.ask({ text: 'Well?' });
// @ts-expect-error A definition must be spawned before it joins a hub.
system.hub({ participants: [critic] });
// @ts-expect-error An action's reply is text.
role({ name: 'Counter', actions: { Count: { run: () => 1 } } });

system.subscribe(
  handle,
  of({ content: 'Well?', from: 'Pager' }),
  (reply, input) => {
    expectTypeOf(reply.data.ok).toEqualTypeOf<boolean>();
    expectTypeOf(input.from).toEqualTypeOf<string>();
  },
  { output: Verdict },
);

const machine = setup({
  types: {
    input: {} as { topic: string },
    context: {} as { topic: string; score: number },
    events: {} as { type: 'HURRY'; by: number },
    output: {} as { score: number },
  },
  actors: { judge: ask(critic, { output: Verdict }) },
}).createMachine({
  context: ({ input }) => ({ ...input, score: 0 }),
  invoke: {
    src: 'judge',
    input: ({ context }) => context.topic,
    onDone: [
      // @ts-expect-error The schema has no such field.
      { guard: ({ event }) => event.output.data.accepted },
      { actions: assign({ score: ({ event }) => event.output.data.score }) },
    ],
  },
  output: ({ context }) => ({ score: context.score }),
});
const review = workflow({ name: 'review', input: z.object({ topic: z.string().default('Tides') }), machine });
// @ts-expect-error The schema does not give the chart's input.
workflow({ name: 'wrong', input: z.object({ topic: z.number() }), machine });

const run = system.start(review, {});
expectTypeOf(await run.result).toEqualTypeOf<{ score: number }>();
expectTypeOf(await system.open(review, run.id).result).toEqualTypeOf<{ score: number }>();
run.send({ type: 'HURRY', by: 1 });
// @ts-expect-error The chart takes no such event.
run.send({ type: 'DAWDLE' });
// @ts-expect-error The input does not pass the schema.
system.start(review, { topic: 1 });
// @ts-expect-error A role is opened or spawned, not started.
system.start(critic, 'Well?');

const debated = await system.start(debate({ debaters: [critic], moderator: critic }), { topic: 'Tides' }).result;
expectTypeOf(debated.finished).toEqualTypeOf<boolean>();
expectTypeOf((await system.start(team({ name: 'team', roles: [critic] }), 'Go').result).last.content).toBeString();
expectTypeOf(await system.start(fanOut({ name: 'all', roles: [critic] }), 'Go').result).not.toBeAny();

const built = await system.start(softwareTeam(), { dir: '.', job: 'build', request: 'A clock' }).result;
expectTypeOf(built.tests).toEqualTypeOf<'passed' | 'not-run'>();
const lenient = await system.start(softwareTeam({ acceptFailing: true }), { dir: '.', job: 'implement' }).result;
expectTypeOf(lenient.tests).toEqualTypeOf<'passed' | 'not-run' | 'no-new-failures'>();
// @ts-expect-error There is no such job.
system.start(softwareTeam(), { dir: '.', job: 'deploy' });

system.events$.subscribe((event) => {
  if (event.type === 'model.text') expectTypeOf(event).toExtend<EventOf<'model.text'>>();
  // @ts-expect-error Only some events have text.
  event.text;
});

const inner = setup({ actors: { Rank: stub<number, string[]>() } }).createMachine({});
const finder = setup({ actors: { Search: stub<string[], { query: string }>(), Say: stub(), inner } }).createMachine({});
role<typeof finder>({
  name: 'Finder',
  machine: finder,
  actions: {
    Search: async ({ input }) => [input.query],
    Rank: { run: ({ input }) => input.length },
    Say: ({ input }) => void expectTypeOf(input).toBeUnknown(),
  },
});
// @ts-expect-error The stub's input has no such field.
role<typeof finder>({ name: 'Finder', machine: finder, actions: { Search: ({ input }) => [input.topic] } });
role<typeof finder>({ name: 'Finder', machine: finder, actions: { Search: ({ input }) => [input.query], Say() {} } });
// @ts-expect-error The stub gives a list.
role<typeof finder>({ name: 'Finder', machine: finder, actions: { Search: ({ input }) => input.query } });
// @ts-expect-error The chart has no such actor.
role<typeof finder>({ name: 'Finder', machine: finder, actions: { Serach: () => [] } });
// With no type argument, what compiled before stubs had a say still does.
role({ name: 'Finder', machine: finder, actions: { Search: () => 1, Rank: ({ input }: ActionScope<Date>) => input } });
role({ name: 'Finder', machine: finder, actions: { Search: ({ input }) => [String(input as number)] } });
role({ name: 'Finder', machine: finder, actions: { Rank: ({ input }) => void expectTypeOf(input).toBeUnknown() } });
role({ name: 'Finder', machine: finder } as ChartRoleOptions);

const User = z.object({ id: z.string(), since: z.iso.date().transform((day) => new Date(day)) });
const mine = tool({
  name: 'mine',
  context: User,
  needsApproval: (_, { context }) => context.id !== 'root',
  run(_, { context }) {
    expectTypeOf(context.since).toEqualTypeOf<Date>();
    // @ts-expect-error The schema has no such field.
    return context.name;
  },
});
agent({ name: 'Clerk', context: User, tools: [mine] });
role({ name: 'Clerk', context: User, actions: { Greet: { run: ({ context }) => context.id } } });
role({ name: 'Clerk', context: User, machine: finder, actions: { Search: ({ context }) => [context.id] } });
// @ts-expect-error The schema has no such field.
role({ name: 'Clerk', context: User, actions: { Greet: { run: ({ context }) => context.name } } });
tool({ name: 'plain', run: (_, { context }) => expectTypeOf(context).toEqualTypeOf<Json | undefined>() });

void check(review, { invariants: [({ context, output }) => context.score === output?.score] });
paths(review, { invariants: { rises: ({ context, before }) => context.score >= (before.context?.score ?? 0) } });
// @ts-expect-error The chart's context has no such field.
void check(review, { invariants: [({ context }) => context.stars] });
// @ts-expect-error The chart's context has no such field.
paths(machine, { invariants: [({ context }) => context.stars] });
// @ts-expect-error A chart that declares no context says nothing of it.
void check(workflow({ name: 'bare', machine: inner }), { invariants: [({ context }) => context.stars] });
