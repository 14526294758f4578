export { type Script, type ScriptedModel, type ScriptedParts, type ScriptedReply, scripted } from './scripted.ts';
