/** One line, with nothing that XML forbids or that reorders what is shown. */
export const oneLine = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cs}\s\u202a-\u202e\u2066-\u2069\ufffe\uffff]+/gu, ' ').trim();

export function shorten(text: string, length: number): string {
  const characters = [...oneLine(text.slice(0, length * 8))];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('');
}

/** Breaks between words, but not after a transition's number or the slash before its actions. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of oneLine(text).split(/(?<!^\d+\.| \/) /)) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] = `${last} ${word}`;
    else if (word) lines.push(word);
  }
  return lines;
}

export const xmlText = (text: string): string =>
  oneLine(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Each kind of Mermaid diagram has syntax of its own, so all but plain characters become entity codes. */
export const mermaidText = (text: string): string =>
  oneLine(text)
    .replace(/[^\p{L}\p{N}\p{M} .,'/?!…→[\]-]|(?<=\[)\[|(?<=-)-/gu, (character) => `#${character.codePointAt(0)};`)
    // Mermaid finds this statement anywhere in a line.
    .replace(/(direction) /gi, '$1#32;') || '#32;';

export const mermaidDiagram = (kind: string, lines: readonly string[]): string =>
  `${kind}\n${lines.map((line) => `  ${line}\n`).join('')}`;
