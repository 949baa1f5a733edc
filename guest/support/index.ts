export { readBody } from "./body.js";
export { bundlePath, isBuiltIn, version } from "./bundle.js";
export { checkOptions, present } from "./check-options.js";
export { cutText, filesOfPatch } from "./cut.js";
export { PROFILES_FILE, SYSTEM_PROMPT_FILE, setting } from "./environment.js";
export { codeOf, EXIT, messageOf, UserError } from "./errors.js";
export { type Files, filesBelow, folderName, isFile, isInside, writeFiles } from "./files.js";
export { sha256 } from "./hash.js";
export { homePath } from "./home.js";
export { endToEndHeaders } from "./http.js";
export {
  canonicalJson,
  isObject,
  isTooDeep,
  type Json,
  type JsonObject,
  jsonOrNothing,
  keepDigits,
  MAX_JSON_DEPTH,
  parseJson,
  roundingIn,
  wouldBeRounded,
} from "./json.js";
export { lazy } from "./lazy.js";
export { jsonLine, jsonLines, LineSplitter } from "./lines.js";
export { fenced, inline } from "./markdown.js";
export { memoryAtHand } from "./memory.js";
export { DAEMON_KEYS, isKey, MODEL_KEYS, PROGRAM_KEYS } from "./model-keys.js";
export { SERVICE_KEYS } from "./model-services.js";
export { type Output, OutputCollector } from "./output.js";
export { currentPaths, type Paths } from "./paths.js";
export {
  readSandbox,
  type SandboxSettings,
  SECRET_LIST_VARIABLES,
  type SetUpCommand,
  sandboxVariables,
  type WorkspaceSource,
} from "./sandbox.js";
export { keysIn, loginsIn, nameMatches, REDACTED, Secrets, withheldKeys } from "./secrets.js";
export { accepts, connectTo, listenAt } from "./socket.js";
export { prepareNode } from "./start-up.js";
export { didYouMean } from "./suggest.js";
export { clip, MB, oneLine, plain, plural, readText, shellQuote, visible } from "./text.js";
export { DAY, DURATION_RULE, MAX_DELAY_MS, MINUTE, parseDuration } from "./time.js";
