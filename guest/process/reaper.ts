// Started by the watcher after an engine has died, with the process groups that it left behind.
import { groupsUnder, signalGroups } from "./tree.js";

signalGroups(groupsUnder(process.argv.slice(2).map(Number)), "SIGKILL");
