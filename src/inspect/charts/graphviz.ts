import type { Graph, Viz } from '@viz-js/viz';
import { oneLine, xmlText } from './text.ts';

export const COLOR = {
  ink: '#1c2433',
  muted: '#5b6678',
  line: '#7c8799',
  faint: '#c9d0dc',
  paper: '#ffffff',
  group: '#f5f7fb',
  accent: '#2f5fd0',
  tint: '#e9effd',
  failure: '#b4372f',
} as const;

export const FONT = 'Helvetica,Arial,sans-serif';

export interface Line {
  readonly text: string;
  readonly size?: number;
  readonly color?: string;
  readonly bold?: boolean;
}

/** A label of several lines. As a table, since Graphviz sets lines of different sizes too close together. */
export function label(lines: readonly Line[], align: 'left' | 'center' = 'center'): { html: string } | string {
  const rows = lines
    .filter(({ text }) => oneLine(text) !== '')
    .map(({ text, size = 11, color = COLOR.muted, bold }) => {
      // Graphviz reads \N and the like as variables.
      const escaped = xmlText(text).replaceAll('\\', '\\\\');
      const font = `<font point-size="${size}" color="${color}">${bold ? `<b>${escaped}</b>` : escaped}</font>`;
      return `<tr><td align="${align}">${font}</td></tr>`;
    });
  const table = `<table border="0" cellspacing="0" cellpadding="1"><tr><td cellpadding="3"><table border="0" cellspacing="0" cellpadding="1">`;
  return rows.length === 0 ? '' : { html: `${table}${rows.join('')}</table></td></tr></table>` };
}

let loaded: Promise<Viz> | undefined;

/** Graphviz is over a megabyte of WebAssembly, so it is loaded for the first picture. */
export async function layOut(graph: Graph): Promise<string> {
  loaded ??= import('@viz-js/viz').then(({ instance }) => instance());
  const fontname = 'Helvetica';
  const styled: Graph = {
    ...graph,
    graphAttributes: {
      fontname,
      bgcolor: COLOR.paper,
      pad: 0.2,
      nodesep: 0.3,
      ranksep: 0.25,
      ...graph.graphAttributes,
    },
    nodeAttributes: {
      ...{ fontname, shape: 'box', style: 'rounded,filled', margin: '0.08,0.02', height: 0.3 },
      ...{ color: COLOR.line, fillcolor: COLOR.paper },
    },
    edgeAttributes: { fontname, color: COLOR.line, arrowsize: 0.7 },
  };
  const svg = (await loaded).renderString(styled, { format: 'svg_inline' });
  // Its comments name the version of Graphviz, and its titles are our own ids.
  return svg
    .replace('<svg ', '<svg xmlns="http://www.w3.org/2000/svg" ')
    .replace(/<!--.*?-->\n|<title>.*?<\/title>\n?/gs, '')
    .replace(/font-family="[^"]*"/g, `font-family="${FONT}"`);
}
