import { type AnyActorLogic, type AnyStateMachine, fromCallback, setup } from 'xstate';
import type { MessageInput } from '../../../machines/message.ts';
import { turnActions } from '../../../machines/protocol.ts';
import { defineRole } from '../../roles/definition.ts';
import { nodesOf } from '../../roles/machines.ts';
import type { Role, RoleHandle } from '../../runtime/api/roles.ts';
import type { Chart } from '../../runtime/core/session.ts';
import { bounded, isReducerLogic } from '../../runtime/xstate/internals.ts';
import { MAX_EVENTLESS, type Stage } from '../stage.ts';
import { outcomesOf } from './actors.ts';
import type { Played } from './options.ts';
import { isReal } from './outcomes.ts';
import type { Subject } from './subject.ts';

const UNLIMITED = Number.POSITIVE_INFINITY;

/** The subject's machine, in which an actor that is only ever stood in for does nothing. */
function liveMachine(subject: Subject): AnyStateMachine {
  const { machine } = subject;
  const invokes = nodesOf(machine.root).flatMap(({ invoke }) => invoke);
  const idle = Object.entries(machine.implementations.actors).flatMap(([src, logic]) => {
    const ids = [src, ...invokes.filter((invoke) => invoke.src === src).map(({ id }) => id)];
    return isReducerLogic(logic as AnyActorLogic) ||
      ids.some((id) => outcomesOf(subject, { id, src, logic }).some(isReal))
      ? []
      : [[src, fromCallback(() => {})]];
  });
  return bounded(machine.provide({ actors: Object.fromEntries(idle) }), MAX_EVENTLESS);
}

/** A chart on its own may invoke a role's actions, so it is played inside a turn. */
function roleAround(chart: AnyStateMachine, input: unknown, onEnd: (ending: Omit<Played, 'steps'>) => void): Role {
  const machine = setup({ actors: { chart }, actions: turnActions }).createMachine({
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: { tags: 'idle', on: { TURN: 'playing' } },
      playing: {
        invoke: {
          id: 'chart',
          src: 'chart',
          input: () => input,
          onDone: { target: 'idle', actions: ({ event }) => onEnd({ output: event.output }) },
          onError: { target: 'idle', actions: ({ event }) => onEnd({ error: event.error }) },
        },
      },
    },
  });
  return defineRole({ name: 'Host' }, { on: [], machine, stateless: false });
}

/** Starts the subject on a stage, and is its caller. */
export class Host {
  ending: Omit<Played, 'steps'> = {};
  readonly #stage: Stage;
  readonly #subject: Subject;
  #handle: RoleHandle | undefined;

  constructor(stage: Stage, subject: Subject) {
    this.#stage = stage;
    this.#subject = subject;
  }

  isSubject(chart: Chart): boolean {
    const { instance } = chart.host;
    const { role, workflow } = this.#subject;
    return workflow ? !instance : role ? true : chart !== instance?.chart;
  }

  start(input: unknown): void {
    const { role, workflow, settings } = this.#subject;
    const { system } = this.#stage;
    if (workflow) {
      const budget = { turns: UNLIMITED, tokens: UNLIMITED, ms: UNLIMITED };
      const live = { ...workflow, machine: liveMachine(this.#subject) };
      this.#follow(system.start(live, input, { budget, context: settings.context }).result);
    } else if (role) {
      // The charts that we make invoke only tasks, which the stage holds. And an agent is known by its identity.
      this.#handle = system.spawn(role.stateless ? role : { ...role, machine: liveMachine(this.#subject) });
    } else {
      const around = roleAround(liveMachine(this.#subject), input, (ending) => {
        this.ending = ending;
      });
      void system.spawn(around).tell('Play the chart.', { context: settings.context });
    }
  }

  ask(message: unknown): void {
    this.#follow(
      (this.#handle as RoleHandle).ask(message as MessageInput, { context: this.#subject.settings.context }),
    );
  }

  interrupt(): void {
    void this.#handle?.interrupt();
  }

  #follow(result: Promise<unknown>): void {
    this.ending = {};
    const end = (ending: Host['ending']): void => {
      this.ending = ending;
    };
    result.then(
      (output) => end({ output }),
      (error) => end({ error }),
    );
  }
}
