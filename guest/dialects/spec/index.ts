export { boundOf, boundText, type CallBound } from "./bound.js";
export { interpretSpec, type SpecOperations } from "./interpret.js";
export { SLUG, specJsonSchema } from "./schema.js";
export { childrenOf, type Step, type ValueSource, type WorkflowSpec } from "./types.js";
export { type SpecCheck, validateSpec } from "./validate.js";
