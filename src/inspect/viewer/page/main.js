import { chartPanel } from './chart.js';
import { byId, duration, element, money, number, setText, stateName } from './dom.js';
import { messagesPanel } from './messages.js';
import { isOpen, latestBy, Story } from './story.js';
import { timelinePanel } from './timeline.js';
import { statusOf, treePanel } from './tree.js';

const PLAY_MS = 160;
const TICK_MS = 250;

let story = new Story();
/** Whether it shows a system at work, and not a store. */
let live = false;
let dropped = 0;
/** The event that the reader has stepped to. Without it, the page keeps up with the latest. */
let held;
let chosen;
let player;
let drawing = false;
let view;

function redraw() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

const chart = chartPanel(redraw);
const panels = [drawHeader, drawFooter, treePanel(choose), chart.draw, messagesPanel(redraw), timelinePanel(redraw)];
const socket = new WebSocket(`ws://${location.host}${location.pathname}events`);

socket.onclose = redraw;
socket.onmessage = ({ data }) => {
  const news = JSON.parse(data);
  live = news.live ?? live;
  if (news.dropped !== undefined) {
    if (held !== undefined) held = Math.max(0, held + dropped - news.dropped);
    [story, dropped] = [new Story(), news.dropped];
  }
  for (const event of news.events ?? []) {
    story.add(event);
    if (event.picture) chart.preload(event.picture);
  }
  chosen &&= story.runs.get(chosen.run.id)?.actors.get(chosen.path);
  redraw();
};

function choose(actor) {
  chosen = actor;
  redraw();
}

function seek(position) {
  held = position >= story.events.length - 1 ? undefined : Math.max(0, position);
  if (held === undefined) pause();
  redraw();
}

function pause() {
  clearInterval(player);
  player = undefined;
  redraw();
}

function draw() {
  drawing = false;
  const position = held ?? story.events.length - 1;
  const actor = chosen ?? story.focus(position);
  const run = actor?.run;
  const isNow = live && held === undefined && socket.readyState === WebSocket.OPEN;
  const working = isNow && run ? run.turns.filter((turn) => isOpen(turn, position)) : [];
  const now = working.length > 0 ? Date.now() : Math.min(story.events[position]?.at, run?.end);
  view = { story, position, actor, run, now, working };
  for (const panel of panels) panel(view);
}

/** The selected role's turn, or with the run selected, every turn in it. */
function interruptible({ actor, working }) {
  let owner = actor;
  while (owner?.kind === 'chart') owner = owner.parent;
  return working.filter((turn) => turn.kind === 'turn' && (owner.kind === 'run' || turn.actor === owner));
}

function drawHeader({ run, position, now, actor }) {
  const status = (run && statusOf(run, position)) ?? '';
  const { turns = 0, tokens = 0, usd = 0 } = (run && latestBy(run.totals, position)) ?? {};
  const time = duration(run ? now - run.start : 0);
  const totals = { Turns: number(turns), Tokens: number(tokens), ...(usd > 0 && { Cost: money(usd) }), Time: time };
  const notices = [
    socket.readyState === WebSocket.CLOSED && 'Rolechart has stopped. This is the last that it sent.',
    dropped > 0 && `The oldest ${number(dropped)} events are no longer kept.`,
  ];
  document.title = run ? `${run.root.name} · Rolechart` : 'Rolechart';
  setText(byId('run-name'), run?.root.name ?? '');
  setText(byId('run-status'), status);
  byId('run-status').className = `pill ${status}`;
  setText(byId('notice'), notices.filter(Boolean).join(' '));
  byId('totals').replaceChildren(
    ...Object.entries(totals).map(([term, value]) =>
      element('div', '', element('dt', '', term), element('dd', '', value)),
    ),
  );
  byId('follow').checked = !chosen;
  byId('interrupt').hidden = !live;
  byId('interrupt').disabled = interruptible(view).length === 0;
  setText(byId('interrupt'), `Interrupt ${actor?.role ?? 'all'}`);
}

function drawFooter({ position }) {
  const { length } = story.events;
  const { role, type, state, label, action, call, cause, message, status, name } = story.events[position] ?? {};
  const about = state ? stateName(state) : (label?.action ?? action ?? call?.name ?? cause ?? message?.cause ?? status);
  Object.assign(byId('position'), { max: Math.max(0, length - 1), value: position });
  setText(byId('count'), `${number(position + 1)} / ${number(length)}`);
  setText(byId('caption'), [role, type, about ?? name].filter(Boolean).join(' · '));
  setText(byId('play'), player ? 'Pause' : 'Play');
  byId('latest').disabled = held === undefined;
}

const step = (by) => seek((held ?? story.events.length - 1) + by);

byId('back').onclick = () => step(-1);
byId('forward').onclick = () => step(1);
byId('latest').onclick = () => seek(story.events.length);
byId('position').oninput = ({ target }) => seek(target.valueAsNumber);
byId('follow').onchange = ({ target }) => choose(target.checked ? undefined : view.actor);
byId('play').onclick = () => {
  if (player) return pause();
  player = setInterval(step, PLAY_MS, 1);
  seek(held ?? 0);
};
// By its id, so that a click that comes late never hits the next turn.
byId('interrupt').onclick = () => {
  for (const { started } of interruptible(view)) socket.send(started.replyId);
};
addEventListener('keydown', ({ key, target, altKey, metaKey }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !altKey && !metaKey && target !== byId('position')) step(by);
});
addEventListener('resize', redraw);
setInterval(() => view?.working.length > 0 && redraw(), TICK_MS);
redraw();
