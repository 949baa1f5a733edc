// Apart from `support/`, so that a run which reads no YAML does not load its parser.
export { readCheckedYaml } from "./checked.js";
export { MAX_ALIAS_COUNT, readYaml } from "./read.js";
