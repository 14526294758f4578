import { readdirSync } from 'node:fs';

const names = readdirSync(new URL('models', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));

/** By the name of the chart's file in machines/. */
export const models = await Promise.all(
  names.map(async (name) => [name, (await import(`./models/${name}.ts`)).default]),
);
