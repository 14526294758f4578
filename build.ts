// After tsc: copies the prompts and pages into dist, and bundles the viewer's script.
import { cpSync, writeFileSync } from 'node:fs';
import { bundle } from './src/inspect/viewer/ui/bundle.ts';

cpSync('src', 'dist/src', { recursive: true, filter: (path) => !/\.ts$|viewer.ui$/.test(path) });
writeFileSync('dist/src/inspect/viewer/page/main.js', await bundle());
