import type { InputFrom, OutputFrom, ProvidedActor, StateMachine } from 'xstate';
import type { ActionResult } from '../../machines/protocol.ts';
import type { ActionScope } from '../runtime/api/scope.ts';

/** Written as a method, so that an action may declare a narrower type for its own `input`. */
type ActionCode<Input, Output, Context> = { run(scope: ActionScope<Input, Context>): Output | Promise<Output> }['run'];

type ChartAction<Input, Output, Context> =
  ActionCode<Input, Output, Context> | { readonly run: ActionCode<Input, Output, Context> };

// biome-ignore format: one name a line would only hide the one that matters
type OwnActors<Machine> = Machine extends StateMachine<
  infer _Context, infer _Event, infer _Children, infer Actor, infer _Action, infer _Guard, infer _Delay,
  infer _Value, infer _Tag, infer _Input, infer _Output, infer _Emitted, infer _Meta, infer _Schema
> ? Actor : never;

/** A machine whose type does not name its actors has none. */
type Named<Actor> = Actor extends ProvidedActor ? (string extends Actor['src'] ? never : Actor) : never;

type Nested<Actor> = Actor extends ProvidedActor ? Named<OwnActors<Actor['logic']>> : never;

/** With those of nested machines, two deep. A recursive type would have no end for `AnyStateMachine`. */
type WithNested<Actor> = Actor | Nested<Actor> | Nested<Nested<Actor>>;

/** A stub that declares no input says nothing of it. */
type Taken<Input> = [Input] extends [undefined] ? unknown : Input;

// biome-ignore lint/suspicious/noConfusingVoidType: an action that publishes nothing needs no return statement
type Returned<Output> = ActionResult extends Output ? Output | void : Output;

type ActionsFor<Actors, Context> = [Actors] extends [never]
  ? Readonly<Record<string, ChartAction<unknown, unknown, Context>>>
  : {
      readonly [Actor in Extract<Actors, ProvidedActor> as Actor['src']]?: ChartAction<
        Taken<InputFrom<Actor['logic']>>,
        Returned<OutputFrom<Actor['logic']>>,
        Context
      >;
    };

/** The actions for a chart's actors, each with the input and the result that its `stub` declares. */
export type ChartActions<Machine, Context> = ActionsFor<WithNested<Named<OwnActors<Machine>>>, Context>;
