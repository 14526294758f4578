export type { Attachment, AttachmentInput, Json, Message, MessageInput, TypedMessage } from '../machines/message.ts';
export { type ActionResult, type Reply, type RoleEvent, stub, turnActions } from '../machines/protocol.ts';
export type { DebateOutput } from '../machines/workflows/debate.ts';
export type { FanOutResult } from '../machines/workflows/fan-out.ts';
export type { SequenceOutput } from '../machines/workflows/sequence.ts';
export type { Meeting, TeamOutput } from '../machines/workflows/team.ts';
export { fallback } from './model/fallback.ts';
export { type OpenAIOptions, openai } from './model/openai/openai.ts';
export { type ResilientOptions, resilient } from './model/resilient.ts';
export type { ToolUse } from './roles/agent/notes.ts';
export { type AgentOptions, agent } from './roles/agent.ts';
export { type McpConnection, type McpOptions, mcp } from './roles/mcp.ts';
export { type Action, type ChartRoleOptions, type ListedRoleOptions, role } from './roles/role.ts';
export { type Tool, type ToolOptions, tool } from './roles/tool.ts';
export type { Budget } from './runtime/api/budget.ts';
export type { Clock } from './runtime/api/clock.ts';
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
} from './runtime/api/errors.ts';
export type { EventOf, SystemEvent, Wait } from './runtime/api/events.ts';
export type { HookInfo, Hooks } from './runtime/api/hooks.ts';
export type { Hub, HubOptions } from './runtime/api/hubs.ts';
export type {
  Label,
  Model,
  ModelCallOptions,
  ModelReply,
  ModelRequest,
  PromptMessage,
  ToolCall,
  Usage,
} from './runtime/api/model.ts';
export type {
  AskOptions,
  Interruption,
  InterruptOptions,
  Role,
  RoleHandle,
  RoleOptions,
  Speaker,
  StopOptions,
  Supervision,
} from './runtime/api/roles.ts';
export type {
  Conversation,
  ForkOptions,
  OpenOptions,
  OpenWait,
  ResumeOptions,
  Run,
  RunFilter,
  RunPage,
  RunRecord,
  StartOptions,
  WaitFilter,
  WaitPage,
  Workflow,
} from './runtime/api/runs.ts';
export type { ActionScope, Scope, ScopedModel } from './runtime/api/scope.ts';
export type { SubscribeOptions, SubscriptionHandle, Trigger } from './runtime/api/triggers.ts';
export type { SystemOptions } from './runtime/env/env.ts';
export { memoryStore } from './runtime/store/memory.ts';
export type { Store } from './runtime/store/store.ts';
export { createSystem, type System } from './runtime/system.ts';
export { cron } from './runtime/triggers/cron.ts';
export { ask } from './workflows/ask.ts';
export { convene } from './workflows/convene.ts';
export { type DebateOptions, debate } from './workflows/debate.ts';
export { type FanOutOptions, fanOut } from './workflows/fan-out.ts';
export { type SequenceOptions, sequence } from './workflows/sequence.ts';
export { step } from './workflows/step.ts';
export { type TeamOptions, team } from './workflows/team.ts';
export { type WorkflowOptions, workflow } from './workflows/workflow.ts';
