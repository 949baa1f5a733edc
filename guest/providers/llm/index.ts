export { type Completion, type CompletionRequest, type CompletionSetting, completeWith } from "./completion.js";
export { complete } from "./direct.js";
