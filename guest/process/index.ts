export { type CommandOutcome, type CommandSpec, runScriptCommand } from "./command.js";
export { runProcess } from "./runner.js";
export { abortOnSignals } from "./signals.js";
export { anyRunningIn, endTree, groupsUnder, isRunning, signalGroups } from "./tree.js";
export { spawnWatched } from "./watcher.js";
