import { byId, element, keyedList, setText, stateName } from './dom.js';
import { isOpen, latestBy } from './story.js';

const LISTED_RUNS = 100;
const LISTED_ACTORS = 500;

export const statusOf = (run, position) => latestBy(run.statuses, position)?.status;

export function isBusy(actor, position) {
  if (actor.kind === 'run') return statusOf(actor.run, position) === 'running';
  const turn = latestBy(actor.turns, position);
  return actor.kind === 'chart' || (turn !== undefined && isOpen(turn, position));
}

export function treePanel(select) {
  const draw = keyedList(byId('tree'), (actor) => {
    const [name, state] = [element('b'), element('small')];
    const node = element('button', `actor ${actor.kind}`, element('i', 'dot'), element('span', '', name, state));
    node.style.setProperty('--depth', actor.depth);
    node.dataset.color = actor.run.colorOf(actor.role) ?? '';
    node.onclick = () => select(actor);
    const update = ({ position, actor: selected }) => {
      const value = latestBy(actor.states, position)?.event.state;
      setText(name, actor.name);
      setText(state, value === undefined ? (statusOf(actor.run, position) ?? '') : stateName(value));
      node.title = actor.kind === 'run' ? (actor.run.id ?? '') : `${actor.name}: ${state.textContent}`;
      node.classList.toggle('busy', isBusy(actor, position));
      node.ariaCurrent = String(actor === selected);
    };
    return { node, update };
  });

  return (view) => {
    const { story, position, run } = view;
    const branch = (actor) => [actor, ...actor.children.filter((child) => isOpen(child, position)).flatMap(branch)];
    const begun = [...story.runs.values()].filter(({ since }) => since <= position);
    const listed = begun.filter((other, place) => other === run || place >= begun.length - LISTED_RUNS).reverse();
    draw(
      listed.flatMap((other) => (other === run ? branch(run.root).slice(0, LISTED_ACTORS) : other.root)),
      view,
    );
  };
}
