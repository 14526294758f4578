export { type ChartFormat, type DrawOptions, drawChart, drawRun, drawTeam } from './charts/draw.ts';
