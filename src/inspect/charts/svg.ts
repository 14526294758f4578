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
  label: '#edf0f5',
  failureLabel: '#fbecea',
  untaken: '#85560a',
  untakenLabel: '#fdf1d8',
} as const;

export interface Line {
  readonly text: string;
  readonly size?: number;
  readonly color?: string;
  readonly bold?: boolean;
}

export interface Size {
  readonly width: number;
  readonly height: number;
}

const TEXT_SIZE = 13;

/** In ems, for Helvetica and the fonts that share its widths, rounded up. The first that matches counts. */
const WIDTHS: readonly (readonly [RegExp, number])[] = [
  [/[ijl']/, 0.24],
  [/[ftI .,:;!/[\]\\|]/, 0.29],
  [/[r()-]/, 0.34],
  [/[mwMW@%]/, 0.92],
  [/[A-Z&]/, 0.74],
  [/[ -~]/, 0.57],
  [/\p{M}/u, 0],
  [/[\u0080-\u1fff]/, 0.75],
  [/\p{Extended_Pictographic}/u, 1.3],
];

export function widthOf({ text, size = TEXT_SIZE, bold }: Line): number {
  const ems = [...oneLine(text)].map((character) => WIDTHS.find(([kind]) => kind.test(character))?.[1] ?? 1.05);
  return Math.ceil(ems.reduce((sum, em) => sum + em, 0) * size * (bold ? 1.1 : 1));
}

const heightOf = ({ size = TEXT_SIZE }: Line): number => Math.round(size * 1.3);

export const sizeOf = (lines: readonly Line[]): Size => ({
  width: lines.reduce((most, line) => Math.max(most, widthOf(line)), 0),
  height: lines.reduce((sum, line) => sum + heightOf(line), 0),
});

export const rounded = (value: number): number => Math.round(value * 10) / 10;

/** Values are ours, and never a user's text. `content` is markup. */
export function tag(name: string, attributes: Record<string, string | number | undefined>, content?: string): string {
  const given = Object.entries(attributes).flatMap(([key, value]) =>
    value === undefined ? [] : ` ${key}="${typeof value === 'number' ? rounded(value) : value}"`,
  );
  return `<${name}${given.join('')}${content === undefined ? '/>' : `>${content}</${name}>`}`;
}

/** The lines, one below another from `top`. */
export function textBlock(lines: readonly Line[], x: number, top: number, anchor?: 'middle' | 'end'): string {
  let bottom = top;
  const texts = lines.map((line) => {
    const { text, size, color = COLOR.muted, bold } = line;
    bottom += heightOf(line);
    const look = { fill: color, 'font-size': size, 'font-weight': bold ? 'bold' : undefined, 'text-anchor': anchor };
    return tag('text', { x, y: bottom - heightOf(line) / 4, ...look }, xmlText(text));
  });
  return texts.join('');
}

export function picture({ width, height }: Size, parts: readonly string[]): string {
  const size = { width: Math.ceil(width), height: Math.ceil(height) };
  const attributes = {
    xmlns: 'http://www.w3.org/2000/svg',
    ...size,
    viewBox: `0 0 ${size.width} ${size.height}`,
    'font-family': 'Helvetica,Arial,sans-serif',
    'font-size': TEXT_SIZE,
  };
  return `${tag('svg', attributes, ['', tag('rect', { ...size, fill: COLOR.paper }), ...parts, ''].join('\n'))}\n`;
}
