import type { Message } from '../../../machines/message.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import { COLOR, picture, tag, textBlock, widthOf } from './svg.ts';
import type { Network } from './team.ts';
import { mermaidDiagram, mermaidText, shorten } from './text.ts';

/** One message. `from`, `woke` and `heard` count into the parties. */
interface Exchange {
  readonly from: number;
  readonly label: string;
  /** Those who take a turn for it, or who had asked for it. */
  readonly woke: Set<number>;
  /** Those who only remember it. */
  readonly heard: Set<number>;
}

export interface Sequence {
  readonly parties: readonly string[];
  readonly exchanges: readonly Exchange[];
}

/** No role has this name, since it has a slash. */
const OUTSIDE = '/';

export function sequenceOf(events: Iterable<SystemEvent>, showsText: boolean): Sequence {
  const parties = new Map([[OUTSIDE, 0]]);
  const exchanges: Exchange[] = [];
  /** By the id of the message. A workflow may pass one on, which is then another exchange. */
  const latest = new Map<string, Exchange>();
  const askers = new Map<string | undefined, number>();
  let outside = 'caller';

  const party = (name = OUTSIDE): number => parties.get(name) ?? parties.set(name, parties.size).size - 1;
  const add = (from: number, { id, cause, content, interrupted }: Message): Exchange => {
    const text = showsText && shorten(content, 40);
    const label = `${shorten(cause, 40)}${interrupted ? ' (interrupted)' : ''}${text ? `: ${text}` : ''}`;
    const exchange = { from, label, woke: new Set<number>(), heard: new Set<number>() };
    exchanges.push(exchange);
    latest.set(id, exchange);
    return exchange;
  };

  for (const event of events) {
    if (event.type === 'run.started' && event.kind === 'workflow') outside = event.name;
    if (event.type === 'role.started') party(event.role);
    if (event.type === 'message.published') {
      const exchange =
        (event.role !== undefined && latest.get(event.message.id)) || add(party(event.role), event.message);
      for (const to of event.recipients.map(party)) if (!exchange.woke.has(to)) exchange.heard.add(to);
    }
    if (event.type === 'turn.queued') {
      const to = party(event.role);
      const published = latest.get(event.message.id);
      if (!event.askedBy && published?.heard.delete(to)) published.woke.add(to);
      else {
        const from = party(event.askedBy?.role);
        add(from, event.message).woke.add(to);
        askers.set(event.replyId, from);
      }
    }
    if (event.type === 'turn.ended' && 'reply' in event && !event.silent) {
      const asker = askers.get(event.replyId);
      if (asker !== undefined) add(party(event.role), event.reply).woke.add(asker);
    }
  }
  return { parties: [outside, ...[...parties.keys()].slice(1)], exchanges };
}

export function sequenceMermaid({ parties, exchanges }: Sequence): string {
  const lines = [
    ...parties.map((name, index) => `participant p${index} as ${mermaidText(name)}`),
    ...exchanges.flatMap(({ from, label, woke, heard }) => {
      const text = mermaidText(label);
      if (woke.size + heard.size === 0) return `Note over p${from}: ${text}`;
      return [
        ...[...woke].map((to) => `p${from}->>p${to}: ${text}`),
        ...[...heard].map((to) => `p${from}--)p${to}: ${text}`),
      ];
    }),
  ];
  return mermaidDiagram('sequenceDiagram', lines);
}

export const sequenceNetwork = ({ parties, exchanges }: Sequence): Network => ({
  parties: parties.map((name) => ({ name })),
  links: exchanges.flatMap(({ from, label, woke }, index) =>
    [...woke].map((to) => ({ from, to, labels: [`${index + 1} ${label}`] })),
  ),
});

const [ROW, TOP, MARGIN] = [38, 84, 16];

/** A grid, which needs no layout: a column for each party and a row for each message. */
export function sequenceSvg({ parties, exchanges }: Sequence): string {
  const names = parties.map((text) => ({ text, color: COLOR.ink, bold: true }));
  const box = names.reduce((most, name) => Math.max(most, widthOf(name) + 20), 90);
  const gap = exchanges.reduce((most, { label }) => Math.max(most, widthOf({ text: label }) + 20), box + 16);
  const x = (party: number): number => MARGIN + box / 2 + party * gap;
  const overhang = parties.length === 1 ? gap : box / 2;
  const width = Math.max(x(parties.length - 1) + overhang + MARGIN, 420);
  const bottom = TOP + exchanges.length * ROW - ROW / 2;
  const ring = (cx: number, cy: number): string =>
    tag('circle', { cx, cy, r: 3.5, fill: COLOR.paper, stroke: COLOR.line });
  const head = (left: number, y: number, side: number): string =>
    tag('path', { d: `M${left} ${y}l${-10 * side} -4.5v9z`, fill: COLOR.accent });

  const columns = names.flatMap((name, index) => {
    const look = { rx: 8, fill: index === 0 ? COLOR.tint : COLOR.paper, stroke: COLOR.line };
    return [
      tag('path', { d: `M${x(index)} 48V${bottom}`, stroke: COLOR.faint }),
      tag('rect', { x: x(index) - box / 2, y: 16, width: box, height: 32, ...look }),
      textBlock([name], x(index), 24, 'middle'),
    ];
  });
  const rows = exchanges.flatMap(({ from, label, woke, heard }, index) => {
    const y = TOP + index * ROW;
    const across = (ends: Iterable<number>): string =>
      `M${x(Math.min(from, ...ends))} ${y}H${x(Math.max(from, ...ends))}`;
    const [first = from + 1] = woke;
    const leftwards = from > 0 && (first < from || from === parties.length - 1);
    const lines = [{ text: label, color: COLOR.ink }];
    return [
      tag('path', { d: across(heard), stroke: COLOR.line, 'stroke-dasharray': '2 4' }),
      tag('path', { d: across(woke), stroke: COLOR.accent, 'stroke-width': 1.5 }),
      ...[...heard].map((to) => ring(x(to), y)),
      ...[...woke].map((to) => head(x(to), y, to < from ? -1 : 1)),
      tag('circle', { cx: x(from), cy: y, r: 4, fill: COLOR.ink }),
      leftwards ? textBlock(lines, x(from) - 10, y - 21, 'end') : textBlock(lines, x(from) + 10, y - 21),
    ];
  });
  const y = bottom + 20;
  const key = [
    ...[head(MARGIN + 10, y, 1), textBlock([{ text: 'takes a turn, or had asked' }], MARGIN + 16, y - 8)],
    ...[ring(MARGIN + 200, y), textBlock([{ text: 'only hears it' }], MARGIN + 210, y - 8)],
  ];
  return picture({ width, height: y + MARGIN + 4 }, [...columns, ...rows, ...key]);
}
