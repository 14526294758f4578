import { Coverage } from './coverage.ts';
import type { ProblemKind } from './options.ts';

/** A problem as one schedule shows it. Those with the same `identity` are one problem. */
export interface Finding {
  readonly kind: ProblemKind;
  readonly identity: string;
  readonly message: string;
}

/** What the schedules of one check learn together. */
export class Findings {
  readonly gaps = new Set<string>();
  readonly notes = new Set<string>();
  /** Names under `replies`, `results` and `answers`, such as `replies.Writer`. */
  readonly usedOptions = new Set<string>();
  /** Each `Role` that took a turn, and each `Role.Action` that started. */
  readonly woken = new Set<string>();
  readonly causes = new Set<string>();
  /** The types of event that the workflow's chart would have taken at some point, and those that any chart got. */
  readonly wanted = new Set<string>();
  readonly heard = new Set<string>();
  /** Code that has once outlasted the patience, and so gets little from then on. */
  readonly hanging = new Set<string>();
  /** The names of invariants, by how they have passed. */
  readonly returnedTrue = new Set<string>();
  readonly returnedNothing = new Set<string>();
  readonly coverage = new Coverage();
}
