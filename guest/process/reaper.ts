// Started by the watcher after an engine has died, with the process groups that it left behind.
import { groupsMarked, groupsUnder, signalGroups } from "./tree.js";

// In the place of a number there may be the variable of a process that was being started.
const groups = process.argv.slice(2).flatMap((word) => (word.includes("=") ? groupsMarked(word) : Number(word)));
signalGroups(groupsUnder(groups), "SIGKILL");
