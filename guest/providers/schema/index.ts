export { schemaCheck } from "./check.js";
export { withSchemaInstructions } from "./prompt.js";
