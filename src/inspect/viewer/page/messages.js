import { byId, duration, element, keyedList, number, setText, sticky } from './dom.js';
import { countBy, isOpen, latestBy } from './story.js';

const PAGE = 60;
const FOLDED_CHARACTERS = 700;
const FOLDED_LINES = 10;
const STREAMS = 12;

function card(run, from, about, when, body) {
  const head = element('div', 'head', element('b', '', from), element('span', 'about', about), when);
  const node = element('article', 'message', head, ...body);
  node.dataset.color = run.colorOf(from) ?? '';
  return node;
}

function said({ message, to, at }, run) {
  const { from, cause, content, interrupted, data } = message;
  const whole = content || (data === undefined ? '' : JSON.stringify(data, null, 2));
  const folded = whole.slice(0, FOLDED_CHARACTERS).split('\n', FOLDED_LINES).join('\n');
  const isLong = folded.length < whole.trimEnd().length;
  const text = element('p', '', isLong ? `${folded}…` : whole);
  const more = isLong && element('button', 'link', `Show all ${number(whole.length)} characters`);
  if (more) {
    more.onclick = () => {
      text.textContent = whole;
      more.remove();
    };
  }
  const about = to.length > 0 ? `${cause} → ${to.join(', ')}` : cause;
  const mark = interrupted && element('span', 'pill interrupted', 'interrupted');
  return { node: card(run, from, about, element('time', '', duration(at - run.start)), [text, mark, more]) };
}

function streaming(call, run) {
  const text = element('p');
  const about = [call.name, call.detail].filter(Boolean).join(' ');
  const node = card(run, call.started.label.role, about, element('time', '', 'writing'), [text]);
  node.classList.add('streaming');
  const update = ({ position }) => {
    const whole = latestBy(call.texts, position)?.text ?? '';
    setText(text, whole.length > FOLDED_CHARACTERS ? `…${whole.slice(-FOLDED_CHARACTERS)}` : whole);
  };
  return { node, update };
}

function noted({ note, role, tone = '' }, run) {
  const node = element('p', `note ${tone}`, role && element('b', '', `${role} `), note.slice(0, FOLDED_CHARACTERS));
  node.dataset.color = run.colorOf(role) ?? '';
  return { node };
}

export function messagesPanel(redraw) {
  const [scroller, earlier] = [byId('messages'), byId('earlier')];
  const atBottom = sticky(scroller);
  let [run, length] = [undefined, PAGE];
  const draw = keyedList(byId('lines'), (line) => (line.message ? said : line.texts ? streaming : noted)(line, run));
  earlier.onclick = () => {
    length += PAGE;
    redraw();
  };

  return (view) => {
    if (view.run !== run) [run, length] = [view.run, PAGE];
    const { lines = [], calls = [] } = run ?? {};
    const count = countBy(lines, view.position);
    const first = Math.max(0, count - length);
    const streams = calls.filter((call) => isOpen(call, view.position)).slice(0, STREAMS);
    atBottom(() => {
      earlier.hidden = first === 0;
      setText(earlier, `${number(first)} earlier`);
      draw([...lines.slice(first, count), ...streams], view);
    });
  };
}
