// Reads each event once. All that it makes has the index of the event that began it, `since`, and of the one that
// ended it, `until`, so that any moment can be shown without reading the events again.

const NEVER = Number.POSITIVE_INFINITY;
const WORKFLOW = '/';
const COLORS = 8;

/** How many items of a list in order have begun by that event. */
export function countBy(items, position) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].since <= position) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const latestBy = (items, position) => items[countBy(items, position) - 1];

export const isOpen = ({ since, until }, position) => since <= position && position < until;

/** One run, one conversation, or the roles that were spawned outside any. */
class Run {
  /** By path. The workflow's chart stands for the run. */
  actors = new Map();
  statuses = [];
  totals = [];
  lines = [];
  turns = [];
  /** The model calls that are streaming, or were. */
  calls = [];
  #openTurns = new Map();
  #effects = new Map();
  #queued = new Map();
  #said = new Set();
  #colors = new Map();

  constructor({ runId, at }, since) {
    this.id = runId;
    this.since = since;
    this.start = at;
    this.root = this.#addActor(WORKFLOW, { kind: 'run', name: runId ?? 'Spawned roles', since });
  }

  colorOf(name) {
    return this.#colors.get(name);
  }

  add(event, index) {
    this.end = event.at;
    const actor = event.roleId === undefined ? this.root : this.#role(event, index);
    const [group, verb] = event.type.split('.');
    // After a resume, or when older events were dropped, a turn goes on that was not seen to start.
    const atWork = ['action', 'model', 'tool', 'step'].includes(group) || event.trigger === 'resumed';
    const begins = event.type === 'turn.started' || (atWork && verb !== 'ended' && event.replyId !== undefined);
    const turn = this.#openTurns.get(event.replyId) ?? (begins ? this.#startTurn(event, index, actor) : undefined);
    const note = (text, tone) => this.lines.push({ since: index, at: event.at, note: text, role: event.role, tone });

    if (group === 'run') this.#lifecycle(event, index);
    else if (group === 'state') this.#state(event, index, turn);
    else if (['model', 'tool', 'step'].includes(group)) this.#effect(event, index, turn, actor);
    else if (event.type === 'turn.ended') this.#endTurn(event, index, turn);
    else if (event.type === 'role.stopped' && actor.parent !== this.root) actor.until = index;
    else if (event.type === 'progress') note(event.text);
    else if (event.type === 'wait.opened') note(`waits for an answer to “${event.wait.name}”`, 'waiting');
    else if (event.type === 'warning') note(`${event.text} ${event.error.message}`, 'failed');
    if (event.type === 'turn.queued') this.#queued.set(event.replyId, event.message);
    if (event.message) this.#say(event.message, event, index);
    if (event.status === 'failed') note(event.error.message, 'failed');
  }

  #addActor(path, details) {
    const actor = { run: this, path, depth: 0, until: NEVER, states: [], turns: [], children: [], ...details };
    this.actors.set(path, actor);
    if (path === WORKFLOW) return actor;
    let above = path;
    do above = above.slice(0, Math.max(0, above.lastIndexOf('/')));
    while (above && !this.actors.has(above));
    actor.parent = this.actors.get(above) ?? this.root;
    actor.depth = actor.parent.depth + 1;
    actor.parent.children.push(actor);
    return actor;
  }

  #role({ role, roleId }, since) {
    if (!this.#colors.has(role)) this.#colors.set(role, this.#colors.size % COLORS);
    return this.actors.get(roleId) ?? this.#addActor(roleId, { kind: 'role', name: role, role, since });
  }

  #lifecycle(event, since) {
    const status = event.status ?? (event.type === 'run.suspended' ? 'suspended' : 'running');
    this.root.name = event.name;
    this.statuses.push({ since, status });
    if (status === 'running') return;
    for (const open of [this.#effects, this.#openTurns]) {
      for (const span of open.values()) close(span, { at: event.at }, since, event.status ? 'cancelled' : status);
      open.clear();
    }
    if (!event.status) return;
    for (const actor of this.actors.values()) {
      if (actor.kind === 'chart' || actor.depth > 1) actor.until = Math.min(actor.until, since);
    }
  }

  #state(event, index, turn) {
    let actor = this.actors.get(event.chart);
    if (!actor) {
      actor = this.#addActor(event.chart, { kind: 'chart', role: event.role, since: index });
      const own = event.chart.slice(actor.parent.path.length + 1).replace(`${event.replyId}/`, '');
      actor.name = own.replace(/@\d+$/, '');
    }
    actor.states.push({ since: index, event });
    if (actor.kind !== 'chart') return;
    // A last state is worth seeing, so the chart stays for that one event.
    actor.until = event.final ? index + 1 : NEVER;
    turn?.charts.add(actor);
  }

  #startTurn(event, since, actor) {
    const message = this.#queued.get(event.replyId);
    const turn = span('turn', event.role, event, since, actor);
    Object.assign(turn, { detail: event.cause && `on ${event.cause}`, message, effects: [], charts: new Set() });
    this.#openTurns.set(event.replyId, turn);
    this.turns.push(turn);
    actor.turns.push(turn);
    if (event.type === 'turn.started') this.#count(since, { turns: 1 });
    return turn;
  }

  #endTurn(event, index, turn) {
    this.#openTurns.delete(event.replyId);
    this.#queued.delete(event.replyId);
    if (event.reply && !event.silent) this.#say(event.reply, event, index);
    if (!turn) return;
    close(turn, event, index, event.status);
    for (const chart of turn.charts) chart.until = Math.min(chart.until, index);
  }

  #effect(event, index, turn, actor) {
    const [kind, verb] = event.type.split('.');
    const known = this.#effects.get(event.key);
    if (verb === 'started') {
      // A call that was under way when its process died is sent again.
      if (known) close(known, event, index, 'suspended');
      const effect = span(kind, event.label?.action ?? event.call?.name ?? event.name, event, index, actor);
      Object.assign(effect, { detail: event.label?.file, texts: [] });
      this.#effects.set(event.key, effect);
      (turn?.effects ?? this.turns).push(effect);
      if (kind === 'model') this.calls.push(effect);
    } else if (verb === 'ended') {
      if (event.usage) this.#count(index, event.usage);
      const status = event.error?.name === 'CancelledError' ? 'cancelled' : event.error ? 'failed' : 'done';
      if (known) close(known, event, index, status);
      this.#effects.delete(event.key);
    } else {
      const text = verb === 'retry' ? '' : (known?.texts.at(-1)?.text ?? '') + event.text;
      known?.texts.push({ since: index, text });
    }
  }

  #count(since, { turns = 0, inputTokens = 0, outputTokens = 0, usd = 0 }) {
    const last = this.totals.at(-1) ?? { turns: 0, tokens: 0, usd: 0 };
    const tokens = last.tokens + inputTokens + outputTokens;
    this.totals.push({ since, turns: last.turns + turns, tokens, usd: last.usd + usd });
  }

  #say(message, event, since) {
    if (this.#said.has(message.id)) return;
    this.#said.add(message.id);
    const to = message.to ?? (event.type === 'turn.queued' ? [event.role] : []);
    this.lines.push({ since, at: event.at, message, to });
  }
}

const span = (kind, name, started, since, actor) => ({ kind, name, started, since, until: NEVER, actor });

const close = (open, ended, until, status) => Object.assign(open, { ended, until, status });

export class Story {
  events = [];
  runs = new Map();
  /** Whose turn started, in all runs. */
  spotlight = [];

  add(event) {
    const since = this.events.push(event) - 1;
    if (!this.runs.has(event.runId)) this.runs.set(event.runId, new Run(event, since));
    const run = this.runs.get(event.runId);
    const turns = run.turns.length;
    run.add(event, since);
    if (run.turns.length > turns) this.spotlight.push(run.turns.at(-1));
  }

  /** The role whose turn is the newest of those under way, or else whoever worked last. */
  focus(position) {
    const last = latestBy(this.spotlight, position)?.actor;
    if (!last) return this.runs.get(this.events[position]?.runId)?.root;
    return last.run.turns.findLast((turn) => isOpen(turn, position))?.actor ?? last;
  }
}
