export { check } from './check/check.ts';
export type { CheckOptions, Fault, Invariant, Problem, ProblemKind, Replay, Report, RunView } from './check/options.ts';
export { type VirtualClock, virtualClock } from './clock.ts';
export type { PossibleReply, Replies } from './replies.ts';
export { type Script, type ScriptedModel, type ScriptedParts, type ScriptedReply, scripted } from './scripted.ts';
