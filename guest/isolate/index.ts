export { Isolate, ScriptError } from "./isolate.js";
export { parseSource, type Source, SourceError } from "./source.js";
export { compile, editable, userFrames } from "./transform.js";
