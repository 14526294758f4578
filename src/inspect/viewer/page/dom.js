export const byId = (id) => document.getElementById(id);

/** The page's only way to make markup. A string is always a text node, whoever wrote it. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== undefined && child !== false));
  return made;
}

/** Leaves equal text alone, so that a selection in it lasts. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Keeps a node for each item while it is shown, so that focus, selection and a click under way outlast a redraw. */
export function keyedList(parent, make) {
  let shown = new Map();
  return (items, ...context) => {
    const before = shown;
    shown = new Map(items.map((item) => [item, before.get(item) ?? make(item)]));
    for (const [item, { node }] of before) if (!shown.has(item)) node.remove();
    let next = parent.firstChild;
    for (const { node, update } of shown.values()) {
      if (node === next) next = node.nextSibling;
      else parent.insertBefore(node, next);
      update?.(...context);
    }
  };
}

/** Draws, and stays at the bottom of a list if that is where the reader was. */
export function sticky(scroller) {
  let [stuck, top] = [true, 0];
  const gap = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  return (draw) => {
    if (gap() < 4) stuck = true;
    else if (scroller.scrollTop < top) stuck = false;
    draw();
    if (stuck) scroller.scrollTop = scroller.scrollHeight;
    top = scroller.scrollTop;
  };
}

const numbers = new Intl.NumberFormat('en-US');
export const number = (value) => numbers.format(value);

export function duration(ms) {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.floor(ms / 1000), Math.floor(ms / 60_000)];
  return minutes < 60 ? `${minutes} m ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

export const money = (usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

export function stateName(value) {
  if (typeof value === 'string') return value;
  return Object.entries(value)
    .map(([key, inner]) => [key, stateName(inner)].filter(Boolean).join(' › '))
    .join(', ');
}
