export { Isolate, ScriptError } from "./isolate.js";
export { asJavaScript } from "./javascript.js";
export { parseSource, type Source, SourceError } from "./source.js";
export { blank, compile, editable, userFrames } from "./transform.js";
