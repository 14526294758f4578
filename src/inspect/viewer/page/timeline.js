import { byId, duration, element, keyedList, money, number, setText, sticky } from './dom.js';
import { countBy } from './story.js';

/** As in the style sheet. Only the rows in sight are in the page. */
const ROW_PX = 26;
const SPARE_ROWS = 4;

/** Quicker steps, such as the reading of a file, would bury the calls. */
const LONG_STEP_MS = 500;

const endedBy = (span, position) => (span.until <= position ? span.ended : undefined);

function usageOf(span, position) {
  const all = (span.effects ?? [span]).flatMap((effect) => endedBy(effect, position)?.usage ?? []);
  const sum = (field) => all.reduce((total, usage) => total + usage[field], 0);
  return all.length > 0 ? { input: sum('inputTokens'), output: sum('outputTokens'), usd: sum('usd') } : undefined;
}

function showDetails(span) {
  const { kind, name, detail, started, ended, status = 'under way', message, texts } = span;
  const usage = usageOf(span, Number.MAX_SAFE_INTEGER);
  const facts = {
    Role: started.role,
    Status: status,
    Time: ended && duration(ended.at - started.at),
    Model: started.model,
    Tokens: usage && `${number(usage.input)} in, ${number(usage.output)} out`,
    Cost: usage?.usd > 0 && money(usage.usd),
    Error: ended?.error?.message,
    Message: message?.content,
    Reply: ended?.reply?.content ?? texts?.at(-1)?.text,
    Arguments: started.call && JSON.stringify(started.call.arguments, null, 2),
    Result: ended?.result,
  };
  const listed = Object.entries(facts).filter(([, value]) => value);
  byId('details-title').textContent = [kind, name, detail].filter(Boolean).join(' · ');
  byId('details')
    .querySelector('dl')
    .replaceChildren(...listed.flatMap(([term, value]) => [element('dt', '', term), element('dd', '', value)]));
  byId('details').showModal();
}

function row(span) {
  const { kind, name, detail, started, actor } = span;
  const [input, output, time] = [0, 1, 2].map(() => element('span', 'number'));
  const [bar, mark] = [element('i'), element('span')];
  const title = element('span', 'title', element('em', '', kind), element('b', '', name), element('small', '', detail));
  title.append(mark);
  const node = element('button', `row ${kind}`, title, input, output, time, element('span', 'track', bar));
  node.dataset.color = actor.run.colorOf(started.role) ?? '';
  node.onclick = () => showDetails(span);
  const update = ({ position, now }, length) => {
    const [usage, ended] = [usageOf(span, position), endedBy(span, position)];
    const took = (ended?.at ?? now) - started.at;
    const status = !ended || ['done', 'replied'].includes(span.status) ? '' : span.status;
    setText(input, usage ? number(usage.input) : '');
    setText(output, usage ? number(usage.output) : '');
    setText(time, duration(took));
    setText(mark, status);
    mark.className = `pill ${status}`;
    bar.className = ended ? status : 'open';
    bar.style.left = `${(100 * (started.at - actor.run.start)) / length}%`;
    bar.style.width = `${(100 * took) / length}%`;
  };
  return { node, update };
}

export function timelinePanel(redraw) {
  const [scroller, list] = [byId('timeline'), byId('rows')];
  const atBottom = sticky(scroller);
  const draw = keyedList(list, row);
  const ticks = [0, 1, 2, 3, 4].map(() => byId('axis').appendChild(element('span')));
  scroller.onscroll = redraw;
  byId('steps').onchange = redraw;

  return (view) => {
    const { run, position, now } = view;
    const begun = (spans = []) => spans.slice(0, countBy(spans, position));
    const allSteps = byId('steps').checked;
    const matters = ({ kind, status, started, ended }) =>
      allSteps || kind !== 'step' || status === 'failed' || (ended?.at ?? now) - started.at >= LONG_STEP_MS;
    const rows = [];
    for (const turn of begun(run?.turns)) {
      if (matters(turn)) rows.push(turn);
      for (const effect of begun(turn.effects)) if (matters(effect)) rows.push(effect);
    }
    const length = run ? Math.max(1, Math.max(run.end, now) - run.start) : 1;
    for (const [place, tick] of ticks.entries()) setText(tick, run ? duration((length * place) / 4) : '');
    atBottom(() => list.style.setProperty('height', `${rows.length * ROW_PX}px`));
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_PX) - SPARE_ROWS);
    list.style.paddingTop = `${first * ROW_PX}px`;
    draw(rows.slice(first, first + Math.ceil(scroller.clientHeight / ROW_PX) + 2 * SPARE_ROWS), view, length);
  };
}
