export { abortOnSignals } from "./signals.js";
export { endTree, groupsUnder, isRunning, signalGroups } from "./tree.js";
export { spawnWatched } from "./watcher.js";
