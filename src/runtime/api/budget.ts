/** Limits for all the roles of a run together. */
export interface Budget {
  /** For a run, 200 by default, so that roles that respond to each other cannot loop forever. */
  readonly turns?: number;
  /** Of models. A retry is a part of its call. No limit by default. */
  readonly calls?: number;
  /** In and out. A call reserves its prompt and its `maxTokens`, and waits for those in flight if that does not fit. */
  readonly tokens?: number;
  /** Needs a price for every model: its list price, or `usdPerMillion`. */
  readonly usd?: number;
  /** From the start of a run, waits included. */
  readonly ms?: number;
}
