import { byId, element, setText, stateName } from './dom.js';
import { latestBy } from './story.js';

/** How far a picture is scaled to fit. Below the least, labels cannot be read, so it scrolls. */
const [LEAST, MOST] = [0.68, 1.15];
const ZOOM = 1.25;

async function load(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(await response.text());
  return new DOMParser().parseFromString(await response.text(), 'image/svg+xml').documentElement;
}

export function chartPanel(redraw) {
  const panel = byId('chart');
  const empty = element('p', 'empty');
  /** By name: the picture, or what to say in its place. */
  const pictures = new Map();
  let [zoom, scale, shown] = [undefined, 1, undefined];

  const setZoom = (to) => () => {
    zoom = to();
    redraw();
  };
  byId('zoom-in').onclick = setZoom(() => Math.min(4, scale * ZOOM));
  byId('zoom-out').onclick = setZoom(() => Math.max(0.1, scale / ZOOM));
  byId('zoom-fit').onclick = setZoom(() => 'fit');

  /** All are fetched as soon as they are named, so that they still show once the process has ended. */
  function preload(name) {
    if (pictures.has(name)) return;
    pictures.set(name, 'Drawing…');
    load(name)
      .catch((error) => `The chart could not be drawn. ${error.message}`)
      .then((picture) => {
        pictures.set(name, picture);
        redraw();
      });
  }

  function size(svg) {
    const { width, height } = svg.viewBox.baseVal;
    const fit = Math.min(MOST, (panel.offsetWidth - 16) / width, (panel.offsetHeight - 16) / height);
    scale = zoom === 'fit' ? fit : (zoom ?? Math.max(LEAST, fit));
    svg.style.width = `${width * scale}px`;
    svg.style.height = `${height * scale}px`;
  }

  function draw({ actor, position }) {
    const event = actor && latestBy(actor.states, position)?.event;
    setText(byId('chart-title'), actor?.name ?? 'Chart');
    setText(byId('chart-state'), event ? stateName(event.state) : '');
    const missing = event
      ? 'A store holds no charts. To see this one, give --module the file that exports what was run.'
      : 'Select a role to see its chart.';
    const picture = pictures.get(event?.picture) ?? (actor ? missing : 'Nothing has happened yet.');
    const node = typeof picture === 'string' ? empty : picture;
    if (panel.firstChild !== node) panel.replaceChildren(node);
    if (node === empty) return setText(empty, picture);
    size(node);
    for (const group of node.querySelectorAll('.box, .group')) {
      group.classList.toggle('lit', event.lit.includes(group.id));
    }
    if (shown !== event) node.querySelector('.box.lit')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
    shown = event;
  }

  return { preload, draw };
}
