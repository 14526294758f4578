import type { ElkExtendedEdge, ElkNode, ElkPoint, LayoutOptions } from 'elkjs';
import { UsageError } from '../../runtime/api/errors.ts';
import { arrange } from './elk.ts';
import { COLOR, type Line, picture, rounded, sizeOf, tag, textBlock } from './svg.ts';

/** With `children` it is a group, and its lines are its title. With no lines it is a dot. */
export interface Box {
  readonly id: string;
  readonly lines: readonly Line[];
  readonly children?: readonly Box[];
  readonly fill?: string;
  readonly stroke?: string;
  readonly border?: 'double' | 'dashed';
}

export interface Link {
  readonly from: string;
  readonly to: string;
  readonly lines?: readonly Line[];
  readonly onError?: boolean;
  readonly isUntaken?: boolean;
  /** It is laid out from `to`, so that it points against the flow. */
  readonly returns?: boolean;
}

type Placed = Required<Pick<ElkNode, 'x' | 'y' | 'width' | 'height'>>;

const [PAD, DOT, BEND] = [12, 11, 8];

const SPACING = {
  'elk.spacing.nodeNode': '20',
  'elk.spacing.edgeNode': '14',
  'elk.spacing.edgeEdge': '12',
  'elk.spacing.nodeSelfLoop': '16',
  'elk.layered.spacing.nodeNodeBetweenLayers': '14',
  'elk.layered.spacing.edgeNodeBetweenLayers': '16',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '8',
};

/** Straighter lines and fewer crossings, at a cost that grows much faster than the graph. */
const CAREFUL = { 'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX', 'elk.layered.thoroughness': '30' };

/** In boxes and links together. */
const [MAX_CAREFUL_SIZE, MAX_SIZE] = [60, 1000];

/** `indents` has the groups whose children are moved aside, to make room for the title where no link can run. */
function nodeOf({ id, lines, children }: Box, options: LayoutOptions, indents: ReadonlyMap<string, number>): ElkNode {
  const { width, height } = sizeOf(lines);
  if (lines.length === 0 && !children) return { id, width: DOT, height: DOT };
  if (!children) return { id, width: width + 2 * PAD, height: height + PAD, layoutOptions: { 'elk.alignment': 'TOP' } };
  const left = PAD + (indents.get(id) ?? 0);
  const padding = `[top=${height + 1.5 * PAD},left=${left},bottom=${PAD},right=${PAD}]`;
  const layoutOptions = { ...options, 'elk.padding': padding, 'elk.alignment': 'TOP' };
  return { id, layoutOptions, children: children.map((child) => nodeOf(child, options, indents)) };
}

function edgeOf({ from, to, lines = [], returns }: Link, index: number): ElkExtendedEdge {
  const { width, height } = sizeOf(lines);
  // ELK gives no room to a label with no text.
  const label = { text: 'label', width: width + 8, height: height + 4 };
  return {
    id: `link${index}`,
    sources: [returns ? to : from],
    targets: [returns ? from : to],
    labels: lines.length > 0 ? [{ ...label, layoutOptions: { 'elk.edgeLabels.inline': String(from !== to) } }] : [],
  };
}

const pointsOf = ({ sections = [] }: ElkExtendedEdge): ElkPoint[] =>
  sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint]);

/** The first place along the top of a group where its title fits between the links, or else how much room it lacks. */
function titleAt(lines: readonly Line[], group: Placed, routes: readonly ElkPoint[][]): { x: number; lacks: number } {
  const { width, height } = sizeOf(lines);
  const crossings = routes
    .flatMap((points) => points.slice(1).map((end, index) => [points[index] as ElkPoint, end] as const))
    .filter(([a, b]) => Math.min(a.y, b.y) < group.y + height + PAD && Math.max(a.y, b.y) > group.y + 1)
    .map(([a, b]) => ({ left: Math.min(a.x, b.x), right: Math.max(a.x, b.x) }));
  const placeAt = (x: number): { x: number; lacks: number } => {
    const ends = crossings.filter(({ right }) => right > x).map(({ left }) => left);
    return { x: x + PAD, lacks: Math.ceil(x + width + 2 * PAD - Math.min(group.x + group.width, ...ends)) };
  };
  const starts = [group.x, ...crossings.map(({ right }) => right)].filter((x) => x >= group.x).sort((a, b) => a - b);
  return starts.map(placeAt).find(({ lacks }) => lacks <= 0) ?? placeAt(group.x);
}

function boxSvg(box: Box, { x, y, width, height }: Placed, titleX: number): string {
  const { id, lines, children, border, fill = COLOR.paper, stroke = COLOR.line } = box;
  if (lines.length === 0 && !children) {
    return tag('circle', { cx: x + DOT / 2, cy: y + DOT / 2, r: DOT / 2, fill: COLOR.ink });
  }
  const dashes = border === 'dashed' ? '4 3' : undefined;
  const inner = { x: x + 3, y: y + 3, width: width - 6, height: height - 6, rx: 6, fill: 'none', stroke };
  const parts = [
    tag('rect', { x, y, width, height, rx: 9, fill, stroke, 'stroke-dasharray': dashes }),
    border === 'double' ? tag('rect', inner) : '',
    children ? textBlock(lines, titleX, y + 8) : textBlock(lines, x + width / 2, y + PAD / 2, 'middle'),
  ];
  return tag('g', { id, class: children ? 'group' : 'box' }, parts.join(''));
}

/** The point that far from `from` on the way to `to`, or half of the way if that is nearer. */
function towards(from: ElkPoint, to: ElkPoint, distance: number): ElkPoint {
  const share = Math.min(0.5, distance / Math.hypot(to.x - from.x, to.y - from.y));
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

function routeSvg({ onError, returns, isUntaken }: Link, route: readonly ElkPoint[]): string {
  const points = returns ? route.toReversed() : route;
  const at = ({ x, y }: ElkPoint): string => `${rounded(x)} ${rounded(y)}`;
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? 'L' : 'M'}${at(point)}`;
    return `L${at(towards(point, before, BEND))}Q${at(point)} ${at(towards(point, after, BEND))}`;
  });
  const [last, tip] = points.slice(-2) as [ElkPoint, ElkPoint];
  const angle = Math.round((Math.atan2(tip.y - last.y, tip.x - last.x) * 180) / Math.PI);
  const color = isUntaken ? COLOR.untaken : onError ? COLOR.failure : COLOR.line;
  return [
    tag('path', { d: steps.join(''), fill: 'none', stroke: color, 'stroke-dasharray': onError ? '4 3' : undefined }),
    tag('path', { d: 'M0 0l-8 -3.5v7z', fill: color, transform: `translate(${at(tip)}) rotate(${angle})` }),
  ].join('');
}

function labelSvg({ lines = [], onError, isUntaken }: Link, { x, y, width, height }: Placed): string {
  const look = { rx: 4, fill: isUntaken ? COLOR.untakenLabel : onError ? COLOR.failureLabel : COLOR.label };
  return tag('rect', { x, y, width, height, ...look }) + textBlock(lines, x + width / 2, y + 2, 'middle');
}

const everyBox = (box: Box): Box[] => [box, ...(box.children ?? []).flatMap(everyBox)];
const everyNode = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(everyNode)];

/** An SVG picture, with `title` above it. */
export async function layOut(
  graph: { title?: readonly Line[]; boxes: readonly Box[]; links: readonly Link[]; direction: 'DOWN' | 'RIGHT' },
  indents = new Map<string, number>(),
  tries = 4,
): Promise<string> {
  const { title = [], boxes, links, direction } = graph;
  const size = boxes.flatMap(everyBox).length + links.length;
  if (size > MAX_SIZE) {
    const excess = `An SVG picture holds at most ${MAX_SIZE} boxes and arrows, and this one has ${size}.`;
    throw new UsageError('invalid_argument', `${excess} Mermaid and JSON have no limit.`);
  }
  const options = size > MAX_CAREFUL_SIZE ? SPACING : { ...SPACING, ...CAREFUL };
  const laid = await arrange({
    id: 'picture',
    layoutOptions: {
      ...options,
      'elk.direction': direction,
      'elk.padding': `[top=${sizeOf(title).height + 2 * PAD},left=16,bottom=16,right=16]`,
      'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
      'elk.json.shapeCoords': 'ROOT',
      'elk.json.edgeCoords': 'ROOT',
    },
    children: boxes.map((box) => nodeOf(box, options, indents)),
    edges: links.map(edgeOf),
  });
  const places = new Map(everyNode(laid).map((node) => [node.id, node as Placed]));
  const edges = laid.edges ?? [];
  const routes = edges.map(pointsOf);
  const placed = boxes.flatMap(everyBox).map((box) => {
    const place = places.get(box.id) as Placed;
    return { box, place, ...(box.children ? titleAt(box.lines, place, routes) : { x: 0, lacks: 0 }) };
  });
  const crowded = placed.filter(({ lacks }) => lacks > 0);
  for (const { box, lacks } of crowded) indents.set(box.id, (indents.get(box.id) ?? 0) + lacks);
  if (crowded.length > 0 && tries > 1) return layOut(graph, indents, tries - 1);
  return picture({ width: Math.max(laid.width ?? 0, sizeOf(title).width + 32), height: laid.height ?? 0 }, [
    textBlock(title, 16, PAD),
    ...placed.map(({ box, place, x }) => boxSvg(box, place, x)),
    ...links.map((link, index) => routeSvg(link, routes[index] ?? [])),
    ...links.flatMap((link, index) => (edges[index]?.labels ?? []).map((label) => labelSvg(link, label as Placed))),
  ]);
}
