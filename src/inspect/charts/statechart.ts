import type { Graph } from '@viz-js/viz';
import { COLOR, type Line, label, layOut } from './graphviz.ts';
import type { Arrow, Outline, State } from './outline.ts';
import { mermaidText, wrap } from './text.ts';

type Subgraph = NonNullable<Graph['subgraphs']>[number];
type Node = NonNullable<Graph['nodes']>[number];

const hasChildren = (state: State): boolean => state.children.length > 0;

/** Transitions of a state that has others inside leave from a node of their own, which stands for any of those. */
const sourceOf = ({ from }: Arrow): string => (hasChildren(from) ? `${from.id}_any` : from.id);

function titleOf({ name, node }: State): string {
  return node.type === 'parallel' ? `${name} (parallel)` : node.type === 'history' ? `${name} (history)` : name;
}

function linesOf(state: State, descriptions: boolean): Line[] {
  const { node, name, invokes, handles, escapes } = state;
  const description = descriptions ? wrap(node.description ?? '', hasChildren(state) ? 64 : 30) : [];
  return [
    { text: titleOf(state), size: node.parent ? 14 : 17, color: COLOR.ink, bold: true },
    ...description.map((text) => ({ text })),
    ...invokes.filter((src) => src !== name).map((src) => ({ text: `invoke ${src}`, color: COLOR.accent })),
    ...handles.map((text) => ({ text, color: COLOR.ink })),
    ...escapes.map((text) => ({ text, color: COLOR.failure })),
  ];
}

function nodeOf(state: State, descriptions: boolean): Node {
  const { id, node } = state;
  const attributes = {
    id,
    label: label(linesOf(state, descriptions)),
    ...(node.type === 'final' && { peripheries: 2 }),
    ...(node.tags.includes('failure') && { color: COLOR.failure }),
    ...(node.tags.includes('idle') && { fillcolor: COLOR.tint }),
  };
  return { name: id, attributes };
}

/** With no `descriptions` it fits a small panel. Each state's group has the state's `id`. */
export function statechartSvg({ root, states, arrows }: Outline, { descriptions = true } = {}): Promise<string> {
  const sources = new Set(arrows.map(sourceOf));
  // A state whose children are all entered by name needs no dot for its initial one.
  const entered = new Set([root, ...arrows.map(({ to }) => to), ...states.flatMap(({ initial }) => initial)]);
  const contents = (state: State, depth: number): Subgraph => {
    const { id, children } = state;
    const dot = { shape: 'point', width: 0.11, height: 0.11, color: COLOR.ink, fillcolor: COLOR.ink };
    const any = {
      label: label([{ text: state === root ? 'any state' : `in ${state.name}` }]),
      style: 'rounded,dashed',
    };
    return {
      name: `cluster_${id}`,
      graphAttributes: {
        id,
        // Arrows come in from above, and would run through a title there.
        labelloc: depth === 0 ? 't' : 'b',
        ...{ label: label(linesOf(state, descriptions), 'left'), labeljust: 'l', margin: 12, style: 'rounded,filled' },
        ...{ color: depth === 0 ? 'none' : COLOR.faint, fillcolor: depth % 2 === 1 ? COLOR.group : COLOR.paper },
      },
      nodes: [
        ...(entered.has(state) ? [{ name: id, attributes: dot }] : []),
        ...(sources.has(`${id}_any`) ? [{ name: `${id}_any`, attributes: any }] : []),
        ...children.filter((child) => !hasChildren(child)).map((child) => nodeOf(child, descriptions)),
      ],
      subgraphs: children.filter(hasChildren).map((child) => contents(child, depth + 1)),
    };
  };
  const entries = [...entered].flatMap(({ id, initial }) => initial.map((child) => ({ tail: id, head: child.id })));
  const transitions = arrows.map((arrow) => {
    const color = arrow.onError ? COLOR.failure : COLOR.ink;
    const lines = arrow.labels.flatMap((text) => wrap(text, 26)).map((text) => ({ text, color }));
    const attributes = { label: label(lines, 'left'), ...(arrow.onError && { color: '#d59691', style: 'dashed' }) };
    if (!arrow.returns) return { tail: sourceOf(arrow), head: arrow.to.id, attributes };
    return { tail: arrow.to.id, head: sourceOf(arrow), attributes: { ...attributes, dir: 'back' } };
  });
  const graph = hasChildren(root) ? { subgraphs: [contents(root, 0)] } : { nodes: [nodeOf(root, descriptions)] };
  return layOut({ ...graph, graphAttributes: { newrank: true }, edges: [...entries, ...transitions] });
}

export function statechartMermaid({ root, arrows }: Outline): string {
  const named = (state: State): string =>
    [
      titleOf(state),
      ...state.invokes.filter((src) => src !== state.name).map((src) => `invoke ${src}`),
      ...state.handles,
      ...state.escapes,
    ]
      .map(mermaidText)
      .join('<br>');
  const inside = (state: State): string[] => [
    ...state.children.flatMap((child) =>
      hasChildren(child)
        ? [`state "${mermaidText(titleOf(child))}" as ${child.id} {`, ...inside(child).map((line) => `  ${line}`), '}']
        : [`state "${named(child)}" as ${child.id}`],
    ),
    ...(arrows.some((arrow) => arrow.from === state)
      ? [`state "${mermaidText(state === root ? 'any state' : `in ${state.name}`)}" as ${state.id}_any`]
      : []),
    ...state.initial.map((child) => `[*] --> ${child.id}`),
    ...state.children.filter(({ node }) => node.type === 'final').map((child) => `${child.id} --> [*]`),
  ];
  const transitions = arrows.map((arrow) => {
    const text = arrow.labels.map(mermaidText).join('<br>');
    return `${sourceOf(arrow)} --> ${arrow.to === root ? root.initial[0]?.id : arrow.to.id}${text && ` : ${text}`}`;
  });
  const body = hasChildren(root) ? [...inside(root), ...transitions] : [`state "${named(root)}" as ${root.id}`];
  return `stateDiagram-v2\n${body.map((line) => `  ${line}\n`).join('')}`;
}
