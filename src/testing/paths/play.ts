import { isDeepStrictEqual } from 'node:util';
import type { AnyActorRef, AnyEventObject } from 'xstate';
import { RolechartError, recordError } from '../../runtime/api/errors.ts';
import type { ModelRequest } from '../../runtime/api/model.ts';
import { ChartDriver, driverOf } from '../../runtime/charts/driver.ts';
import { Invocation } from '../../runtime/core/invocation.ts';
import type { Chart } from '../../runtime/core/session.ts';
import { endOf } from '../../runtime/xstate/events.ts';
import * as xstate from '../../runtime/xstate/internals.ts';
import { breachesOf } from '../invariants.ts';
import { madeUpRepliesTo, type PossibleReply, replyKeyOf } from '../replies.ts';
import { samplesOf } from '../samples.ts';
import { isActive, Stage, type StageOptions } from '../stage.ts';
import { brief, stateName } from '../text.ts';
import { transitionNames } from '../transitions.ts';
import { Host } from './host.ts';
import type { ChartView, Played, PlayedStep } from './options.ts';
import { isReal } from './outcomes.ts';
import { eventOf, type GraphEvent, type GraphNode } from './simulate.ts';
import type { Subject } from './subject.ts';

const MAX_MOVES_IN_A_STEP = 1000;

/** One route on live actors. The chart gets no event but those of the route, so it cannot run ahead of it. */
export class Play {
  readonly #subject: Subject;
  readonly #route: readonly GraphNode[];
  readonly #stage: Stage;
  readonly #host: Host;
  readonly #played: PlayedStep[] = [];
  /** What was sent to the chart and kept from it. */
  readonly #withheld: AnyEventObject[] = [];
  readonly #taken = new Set<string>();
  #chart: Chart | undefined;
  #event: AnyEventObject | undefined;

  constructor(subject: Subject, route: readonly GraphNode[], options: StageOptions = {}) {
    this.#subject = subject;
    this.#route = route;
    this.#stage = new Stage({ ...subject.settings, ...options });
    this.#host = new Host(this.#stage, subject);
    this.#stage.system.controls.chartWatchers.add((chart) => {
      if (!this.#chart && this.#host.isSubject(chart)) this.#attach(chart);
    });
  }

  async run(): Promise<Played> {
    try {
      await this.#subject.settings.beforeEach?.();
      for (const spot of this.#route) await this.#step(spot);
      return { steps: this.#played, ...this.#host.ending };
    } finally {
      await this.#stage.system.stop();
    }
  }

  get #actor(): AnyActorRef {
    return this.#chart?.actor as AnyActorRef;
  }

  get #view(): ChartView {
    const { value, context } = this.#actor?.getSnapshot() ?? {};
    return { state: value, context };
  }

  #attach(chart: Chart): void {
    const actor = chart.actor as AnyActorRef;
    const names = transitionNames(actor.getSnapshot().machine);
    this.#chart = chart;
    actor.system.inspect((event) => {
      for (const transition of xstate.transitionsIn(event, actor)) this.#taken.add(names.get(transition) as string);
    });
    xstate.interceptEvents(actor, (event) => {
      if (this.#subject.role && /^(TURN|ABORT)$/.test(event.type)) this.#event = event;
      return event !== this.#event && this.#withheld.push(event) > 0;
    });
  }

  async #step(spot: GraphNode): Promise<void> {
    const { by, thrown, snapshot, transitions } = spot;
    const { events } = this.#stage;
    const [before, eventCount] = [this.#view, events.length];
    if (thrown) {
      const hint =
        by.kind === 'end' && by.event.output === undefined && !by.isFault
          ? ' Say what that actor gives under `outcomes`.'
          : by.kind === 'event' && Object.keys(by.event).length === 1
            ? ` List ${by.event.type} with its fields under \`events\`.`
            : '';
      throw this.#failure(`the chart throws: ${recordError(thrown.error).message}${hint}`, thrown.error);
    }
    this.#taken.clear();
    // A copy, or a live timer that sends this very object would not be held back.
    this.#event = { ...by.event };
    await this.#cause(by);
    await this.#settle();

    // XState never starts a chart that is done in its first state, so there is no actor to look at.
    const isBornDone = by.kind === 'start' && snapshot.status === 'done' && !this.#host.ending.error;
    const live = this.#actor?.getSnapshot() ?? (isBornDone ? snapshot : undefined);
    const crash = events.slice(eventCount).find((event) => event.type === 'role.crashed');
    if (snapshot.status !== 'error' && (crash || !live || live.status === 'error')) {
      const error = crash?.error ?? live?.error ?? this.#host.ending.error;
      throw this.#failure(`it breaks down: ${recordError(error).message}`, error);
    }
    const isAsExpected = by.kind === 'start' || isDeepStrictEqual([...this.#taken], transitions);
    if (!isAsExpected || live?.status !== snapshot.status || !isDeepStrictEqual(live.value, snapshot.value)) {
      const way = (taken: Iterable<string>): string => [...taken].join(', ') || 'no transition';
      const expected = `the chart should be in ${stateName(snapshot.value)}, by ${way(transitions)}`;
      const cause = this.#host.ending.error;
      const got = `It got ${brief(this.#event.output ?? this.#event.error ?? this.#event)}${cause ? `, and ended with ${brief(cause)}` : ''}`;
      throw this.#failure(
        `${expected}. It is in ${stateName(live?.value)} (${live?.status}), by ${way(this.#taken)}. ${got}.`,
        cause,
      );
    }
    const step = {
      name: by.type,
      event: this.#event,
      before,
      state: live.value,
      context: live.context,
      events: events.slice(eventCount),
    };
    const [breach] = await breachesOf(this.#subject.settings.invariants, () => step);
    if (breach) throw this.#failure(breach.message.replace('The', 'the'), breach.cause);
    this.#played.push(step);
  }

  async #cause(happening: GraphEvent): Promise<void> {
    switch (happening.kind) {
      case 'start':
        return this.#host.start(happening.given);
      case 'turn':
        return this.#host.ask(happening.given);
      case 'interrupt':
        return this.#host.interrupt();
      case 'event':
        return this.#deliver(happening.event);
      case 'timer':
        return this.#deliver(await this.#awaitTimer(happening.event));
      case 'end':
        return this.#deliver(await this.#end(happening));
    }
  }

  #deliver(event: AnyEventObject): void {
    this.#event = event;
    xstate.relay(undefined, this.#actor, event);
  }

  async #awaitTimer({ type }: AnyEventObject): Promise<AnyEventObject> {
    const { clock } = this.#stage;
    for (let moves = 0; moves < MAX_MOVES_IN_A_STEP; moves++) {
      const place = this.#withheld.findIndex((event) => event.type === type);
      if (place >= 0) return this.#withheld.splice(place, 1)[0] as AnyEventObject;
      if (!clock.first) break;
      clock.fire(clock.first);
      await this.#settle();
    }
    throw this.#failure('no such timer is set.');
  }

  /** Returns the event that tells the chart of the actor's end. */
  async #end({ childId, outcome, event }: GraphEvent & { kind: 'end' }): Promise<AnyEventObject> {
    const child: AnyActorRef | undefined = this.#actor.getSnapshot().children[childId];
    if (!child) throw this.#failure(`the chart has no actor ${childId}.`);
    const asked = this.#stage.instances
      .flatMap((instance) => [instance.turn ?? []].flat())
      .find(({ invocation }) => this.#ownerOf(invocation) === child);
    if (!isReal(outcome) || (outcome.interrupts && !asked)) {
      xstate.stopActor(child);
      return eventOf(child, outcome);
    }
    if (outcome.interrupts) asked?.interrupt(undefined);
    await this.#settle();
    for (let moves = 0; isActive(child); moves++) {
      if (moves >= MAX_MOVES_IN_A_STEP || !this.#nudge(child))
        throw this.#failure(`${childId} does not come to an end.`);
      await this.#settle();
    }
    const { status, output, error } = child.getSnapshot();
    if (status !== ('error' in event ? 'error' : 'done')) {
      const cause = error ?? this.#host.ending.error;
      const how =
        status === 'done' ? `gives ${brief(output)}, but should fail.` : `fails: ${recordError(cause).message}`;
      throw this.#failure(`${childId} ${how}`, cause);
    }
    return endOf(childId, status === 'done' ? { output } : { error });
  }

  /** Lets one thing happen, the child's own first, since it may also be waiting behind another's. */
  #nudge(child: AnyActorRef): boolean {
    const { held, clock } = this.#stage;
    const waits = this.#chart?.host.session.waits;
    const [wait] = waits?.list() ?? [];
    const next =
      held.find(({ effect }) => this.#ownerOf(effect.invocation as Invocation) === child) ??
      (wait ? undefined : held[0]);
    const { request, invocation } = next?.effect ?? {};
    if (next && request) this.#stage.answer(next, this.#replyTo(request, invocation as Invocation));
    else if (next) next.release();
    else if (wait) waits?.answer(wait.id, samplesOf(wait.schema ?? {})[0]);
    else if (clock.first) clock.fire(clock.first);
    else return false;
    return true;
  }

  #replyTo(request: ModelRequest, invocation: Invocation): PossibleReply {
    const { replies } = this.#subject.settings;
    const ownerId = this.#ownerOf(invocation)?.id;
    const ends = this.#route.slice(this.#played.length).flatMap(({ by }) => (by.kind === 'end' ? by : []));
    const planned = ends.find(({ childId }) => childId === ownerId)?.outcome.reply;
    const listed = replies[replyKeyOf(replies, request.label) ?? ''] ?? madeUpRepliesTo(request, invocation);
    // One that calls tools would be given again and again.
    return planned ?? listed.find((reply) => !Object(reply).toolCalls) ?? (listed[0] as PossibleReply);
  }

  /** The child of the chart that this code works for, through any roles that were asked on the way. */
  #ownerOf({ key, turn }: Invocation): AnyActorRef | undefined {
    const queued = this.#stage.events.filter((event) => event.type === 'turn.queued');
    const keys = [key];
    for (let replyId = turn?.replyId; replyId !== undefined; ) {
      const asker = queued.find((event) => event.replyId === replyId)?.askedBy;
      keys.push(asker?.key ?? '');
      replyId = asker?.replyId;
    }
    return xstate.childrenOf(this.#actor.getSnapshot()).find((child) => {
      const code = driverOf.get(child);
      const own = code instanceof Invocation ? code.key : code instanceof ChartDriver ? code.path : undefined;
      return own !== undefined && keys.some((one) => `${one}/`.startsWith(`${own}/`));
    });
  }

  async #settle(): Promise<void> {
    const { patienceMs } = this.#subject.settings;
    await this.#stage.settle(() => patienceMs);
  }

  #failure(problem: string, cause?: unknown): RolechartError {
    const place = this.#played.length;
    const when = place === 0 ? 'At the start' : `At step ${place} (${this.#route[place]?.by.type})`;
    return new RolechartError('path_failed', `${when}, ${problem}`, { cause });
  }
}
