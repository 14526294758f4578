/** Limits for all the roles of a run together. */
export interface Budget {
  /** For a run, 200 by default, so that roles that wake each other cannot go on for ever. */
  readonly turns?: number;
  /** In and out. A call starts only if its prompt and those in flight fit, so only replies can overshoot. */
  readonly tokens?: number;
  /** Needs `usdPerMillion` on every model. */
  readonly usd?: number;
  /** From the start of a run, waits included. */
  readonly ms?: number;
}
