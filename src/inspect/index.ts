export { type ChartFormat, type DrawOptions, drawChart, drawRun, drawTeam } from './charts/draw.ts';
export type { LocalPage, PageOptions } from './loopback.ts';
export { type Inspector, type InspectorOptions, startInspector } from './stately/bridge.ts';
export { type TraceOptions, traceSystem } from './tracing.ts';
export { startViewer, type ViewRunOptions, viewRun } from './viewer/viewer.ts';
