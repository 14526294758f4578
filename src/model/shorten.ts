/** The first and the last `kept` characters, with `mark` between them. */
export function withoutMiddle(text: string, kept: number, mark: string): string {
  // A surrogate pair that was split is no longer text, and servers refuse it.
  return `${text.slice(0, kept)}${mark}${text.slice(-kept)}`.replace(/\p{Surrogate}/gu, '');
}

/** The most that one may have, when what the small ones do not need goes to the large ones. If all fit, no limit. */
export function fairShare(sizes: readonly number[], total: number): number {
  let left = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return share;
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}
