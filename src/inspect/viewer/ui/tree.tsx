import { useState } from 'preact/hooks';
import { number, stateName } from './format.ts';
import { isOpen, latestBy, NEVER } from './moments.ts';
import { Pill } from './parts.tsx';
import { go } from './route.ts';
import type { Actor } from './story.ts';
import { statusOf, type View } from './view.ts';

const PAGE = 200;

function Row({ view, actor, name }: { view: View; actor: Actor; name: string }) {
  const { story, position, status } = view;
  const turn = latestBy(actor.turns, position);
  const ofTurn = turn && statusOf(turn, view);
  const own = actor.kind === 'run' || (actor.kind === 'chart' && status === 'running') ? status : ofTurn;
  const state = stateName(latestBy(actor.states, position)?.event.state);
  // A chart's last state, such as "working", says nothing of how its run has fared since.
  const isPlain = own === 'running' || (actor.kind !== 'run' && own === 'done');
  return (
    <button
      type="button"
      class={`actor ${actor.kind} ${own === 'running' ? 'busy' : ''}`}
      style={{ '--depth': String(actor.depth) }}
      data-color={story.colorOf(actor.role)}
      aria-current={actor === view.actor}
      title={[name, state].filter(Boolean).join(': ')}
      onClick={() => go({ actor: actor.path })}
    >
      <i class="dot" />
      <span>
        <b>{name}</b>
        <small>{actor.kind === 'run' && !isPlain ? '' : state}</small>
      </span>
      {actor.kind === 'role' && own !== 'failed' && (actor.firstError ?? NEVER) <= position && (
        <i class="mark" role="img" aria-label="Has had an error" title="Has had an error" />
      )}
      {!isPlain && <Pill status={own} />}
    </button>
  );
}

export function Tree({ view, name }: { view: View; name: string }) {
  const [length, setLength] = useState(PAGE);
  const branch = (actor: Actor): Actor[] => [
    actor,
    ...actor.children.filter((child) => isOpen(child, view.position)).flatMap(branch),
  ];
  const actors = branch(view.story.root);
  return (
    <nav class="panel" aria-label="Actors">
      <div class="bar">
        <h2>Actors</h2>
      </div>
      <div id="tree" class="scroll">
        {actors.slice(0, length).map((actor) => (
          <Row key={actor.path} view={view} actor={actor} name={actor.parent ? actor.name : name} />
        ))}
        {actors.length > length && (
          <button type="button" class="more" onClick={() => setLength(length + PAGE)}>
            {number(actors.length - length)} more
          </button>
        )}
      </div>
    </nav>
  );
}
