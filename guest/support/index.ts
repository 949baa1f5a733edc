export { askDaemon, DAEMON_ROUTES, type DaemonLine, DaemonRefusal, hasDaemon } from "./ask-daemon.js";
export { bundlePath, isBuiltIn, version } from "./bundle.js";
export { checkOptions, present } from "./check-options.js";
export { PROFILES_FILE, SANDBOX_ENV, SYSTEM_PROMPT_FILE, setting } from "./environment.js";
export { codeOf, messageOf, UserError } from "./errors.js";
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
export { jsonLine, jsonLines, LineSplitter } from "./lines.js";
export { fenced, inline } from "./markdown.js";
export { memoryAtHand } from "./memory.js";
export { MODEL_KEYS } from "./model-keys.js";
export { type Output, OutputCollector } from "./output.js";
export { currentPaths, type Paths } from "./paths.js";
export { modelKeysIn, nameMatches, REDACTED, Secrets } from "./secrets.js";
export { accepts, connectTo, listenAt } from "./socket.js";
export { prepareNode } from "./start-up.js";
export { didYouMean } from "./suggest.js";
export { clip, MB, oneLine, plain, plural, readText, shellQuote, visible } from "./text.js";
export { MAX_DELAY_MS, MINUTE } from "./time.js";
