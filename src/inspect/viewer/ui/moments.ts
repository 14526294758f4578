// All that a story has begins at the index of one event and may end at that of another, so that any moment can be shown
// without reading the events again.

export const NEVER = Number.POSITIVE_INFINITY;

export interface Moment {
  readonly since: number;
}

export interface Stretch extends Moment {
  until: number;
}

/** How many items of a list in order have begun by that event. */
export function countBy(items: readonly Moment[], position: number): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((items[middle] as Moment).since <= position) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const begunBy = <Item extends Moment>(items: readonly Item[], position: number): Item[] =>
  items.slice(0, countBy(items, position));

export const latestBy = <Item extends Moment>(items: readonly Item[], position: number): Item | undefined =>
  items[countBy(items, position) - 1];

export const isOpen = ({ since, until }: Stretch, position: number): boolean => since <= position && position < until;
