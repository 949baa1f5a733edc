export { discover, discoverAll, type ResourceType } from "./discovery.js";
export { exitCodeOf, OdwError } from "./errors.js";
export { CONFIG_FILE, loadProject, type Settings, settingsOf } from "./project.js";
export { programOf, providerOf } from "./routing.js";
export { errorOf, Story } from "./story.js";
