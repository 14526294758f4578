// In CommonJS, since only `require` loads on first need and at once, and bundlers do not follow `createRequire`.
exports.loadCroner = () => require('croner');
