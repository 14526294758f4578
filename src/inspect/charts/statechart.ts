import { type Box, type Link, layOut } from './layout.ts';
import { type Arrow, type Outline, type State, UNTAKEN } from './outline.ts';
import { COLOR, type Line } from './svg.ts';
import { mermaidDiagram, mermaidText, wrap } from './text.ts';

const hasChildren = (state: State): boolean => state.children.length > 0;

const holds = (outer: State, inner: State): boolean =>
  outer === inner || outer.children.some((child) => holds(child, inner));

/** A transition that stays inside its state leaves from a box of its own, which stands for any state in there. */
const sourceOf = ({ from, to }: Arrow): string => (hasChildren(from) && holds(from, to) ? `${from.id}_any` : from.id);

const anyStateIn = ({ node, name }: State): string => (node.parent ? `in ${name}` : 'any state');

function titleOf({ name, node }: State): string {
  return node.type === 'parallel' ? `${name} (parallel)` : node.type === 'history' ? `${name} (history)` : name;
}

const lookOf = (label: string, color: string): Omit<Line, 'text'> =>
  label.startsWith(UNTAKEN) ? { color: COLOR.untaken, bold: true } : { color };

function linesOf(state: State, descriptions: boolean): Line[] {
  const { node, name, invokes, handles, escapes } = state;
  const description = descriptions
    ? wrap(node.description ?? '', !node.parent ? 80 : hasChildren(state) ? 40 : 30)
    : [];
  return [
    { text: titleOf(state), size: node.parent ? 16 : 20, color: COLOR.ink, bold: true },
    ...description.map((text) => ({ text })),
    ...invokes.filter((src) => src !== name).map((src) => ({ text: `invoke ${src}`, color: COLOR.accent })),
    ...handles.map((text) => ({ text, ...lookOf(text, COLOR.ink) })),
    ...escapes.map((text) => ({ text, ...lookOf(text, COLOR.failure) })),
  ].filter(({ text }) => text !== '');
}

/** With no `descriptions` it fits a small panel. Each state's group has the state's `id`. */
export function statechartSvg({ root, states, arrows }: Outline, { descriptions = true } = {}): Promise<string> {
  const sources = new Set(arrows.map(sourceOf));
  // A state whose children are all entered by name needs no dot for its initial one.
  const entered = new Set([root, ...arrows.map(({ to }) => to), ...states.flatMap(({ initial }) => initial)]);
  const inside = (state: State, depth: number): Box[] => {
    const any: Box = { id: `${state.id}_any`, lines: [{ text: anyStateIn(state) }], border: 'dashed' };
    return [
      ...(entered.has(state) ? [{ id: `${state.id}_start`, lines: [] }] : []),
      ...(sources.has(any.id) ? [any] : []),
      ...state.children.map((child) => boxOf(child, depth + 1)),
    ];
  };
  const boxOf = (state: State, depth: number): Box => {
    const { id, node } = state;
    const lines = linesOf(state, descriptions);
    const fill = depth % 2 === 1 ? COLOR.group : COLOR.paper;
    if (hasChildren(state)) return { id, lines, children: inside(state, depth), fill, stroke: COLOR.faint };
    return {
      ...{ id, lines },
      ...(node.type === 'final' && { border: 'double' }),
      ...(node.tags.includes('failure') && { stroke: COLOR.failure }),
      ...(node.tags.includes('idle') && { fill: COLOR.tint }),
    };
  };
  const entries = [...entered].flatMap(({ id, initial }) =>
    initial.map((child) => ({ from: `${id}_start`, to: child.id })),
  );
  const transitions = arrows.map((arrow): Link => {
    const { from, to, labels, onError, returns, isUntaken } = arrow;
    const color = onError ? COLOR.failure : COLOR.ink;
    const lines = labels.flatMap((label) => wrap(label, 22).map((text) => ({ text, ...lookOf(label, color) })));
    const startsAgain = hasChildren(to) && holds(to, from);
    return { from: sourceOf(arrow), to: startsAgain ? `${to.id}_start` : to.id, lines, onError, returns, isUntaken };
  });
  const title = hasChildren(root) ? linesOf(root, descriptions) : [];
  const boxes = hasChildren(root) ? inside(root, 0) : [boxOf(root, 0)];
  return layOut({ title, boxes, links: [...entries, ...transitions], direction: 'DOWN' });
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
    ...(arrows.some((arrow) => sourceOf(arrow) === `${state.id}_any`)
      ? [`state "${mermaidText(anyStateIn(state))}" as ${state.id}_any`]
      : []),
    ...state.initial.map((child) => `[*] --> ${child.id}`),
    ...state.children.filter(({ node }) => node.type === 'final').map((child) => `${child.id} --> [*]`),
  ];
  const transitions = arrows.map((arrow) => {
    const text = arrow.labels.map(mermaidText).join('<br>');
    return `${sourceOf(arrow)} --> ${arrow.to === root ? root.initial[0]?.id : arrow.to.id}${text && ` : ${text}`}`;
  });
  const body = hasChildren(root) ? [...inside(root), ...transitions] : [`state "${named(root)}" as ${root.id}`];
  return mermaidDiagram('stateDiagram-v2', body);
}
