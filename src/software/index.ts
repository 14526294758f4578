export type { Job, SoftwareInput, SoftwareOutput, Todo } from '../../machines/software/types.ts';
export type { SoftwareTeamOptions } from './options.ts';
export { softwareTeam } from './team.ts';
