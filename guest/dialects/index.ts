export { listWorkflows, SAVED_FOLDER, stemOf } from "./catalog.js";
export { readWithCompanions } from "./companions.js";
export type { CwfDefinition } from "./cwf/definition.js";
export { dialectOfFile } from "./detect.js";
export { inLanes } from "./lanes.js";
export { providersNamedInFile } from "./named-providers.js";
export { readScript } from "./read-script.js";
