export { type AiSdkOptions, aiSdk, modelFetch } from './ai-sdk.ts';
