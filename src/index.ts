export type { DebateOutput } from '../machines/debate.ts';
export type { FanOutResult } from '../machines/fan-out.ts';
export type { Json, Message, MessageInput, TypedMessage } from '../machines/message.ts';
export { type ActionResult, type Reply, type RoleEvent, stub, turnActions } from '../machines/protocol.ts';
export type { SequenceOutput } from '../machines/sequence.ts';
export type { Meeting, TeamOutput } from '../machines/team.ts';
export { type OpenAIOptions, openai } from './model/openai.ts';
export type { ToolUse } from './roles/agent/notes.ts';
export { type AgentOptions, agent } from './roles/agent.ts';
export { type McpConnection, type McpOptions, mcp } from './roles/mcp.ts';
export { type Action, type ChartRoleOptions, type ListedRoleOptions, role } from './roles/role.ts';
export { type Tool, type ToolOptions, tool } from './roles/tool.ts';
export type { Budget } from './runtime/budget.ts';
export type { Clock } from './runtime/clock.ts';
export type {
  AskOptions,
  Conversation,
  Hub,
  HubOptions,
  Interruption,
  InterruptOptions,
  Role,
  RoleHandle,
  RoleOptions,
  Run,
  Speaker,
  StartOptions,
  StopOptions,
  Workflow,
} from './runtime/contracts.ts';
export { cron } from './runtime/cron.ts';
export {
  BudgetError,
  CancelledError,
  CrashError,
  type ErrorCode,
  type ErrorRecord,
  ModelError,
  OutputError,
  RolechartError,
  RunError,
  StoreError,
  UsageError,
} from './runtime/errors.ts';
export type { EventOf, SystemEvent, Wait } from './runtime/events.ts';
export type { ForkOptions } from './runtime/fork.ts';
export type { HookInfo, Hooks } from './runtime/hooks.ts';
export { memoryStore } from './runtime/memory-store.ts';
export type {
  Label,
  Model,
  ModelCallOptions,
  ModelReply,
  ModelRequest,
  PromptMessage,
  ToolCall,
  Usage,
} from './runtime/model.ts';
export type { ResumeOptions } from './runtime/run-handle.ts';
export type { OpenOptions } from './runtime/run-ref.ts';
export type { SystemOptions } from './runtime/runtime.ts';
export type { ActionScope, Scope, ScopedModel } from './runtime/scope.ts';
export type { RunFilter, RunPage, RunRecord, Store } from './runtime/store.ts';
export type { SubscribeOptions, SubscriptionHandle } from './runtime/subscriptions.ts';
export type { Supervision } from './runtime/supervision.ts';
export { createSystem, type System } from './runtime/system.ts';
export type { Trigger } from './runtime/trigger.ts';
export { ask } from './workflows/ask.ts';
export { convene } from './workflows/convene.ts';
export { type DebateOptions, debate } from './workflows/debate.ts';
export { type FanOutOptions, fanOut } from './workflows/fan-out.ts';
export { type SequenceOptions, sequence } from './workflows/sequence.ts';
export { step } from './workflows/step.ts';
export { type TeamOptions, team } from './workflows/team.ts';
export { type WorkflowOptions, workflow } from './workflows/workflow.ts';
