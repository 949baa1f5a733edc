export { errorOf, objectOf } from "./agent-events.js";
export { discover, discoverAll, missingFolders, type Problem, type ResourceType, remarksOn } from "./discovery.js";
export { exitCodeOf, OdwError } from "./errors.js";
export { programOf } from "./programs.js";
export { CONFIG_FILE, loadProject, type Settings, settingsOf } from "./project.js";
export { providerOf } from "./routing.js";
export { type OdwEvent, Story } from "./story.js";
