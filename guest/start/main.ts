import { prepareNode } from "../support/start-up.js";

prepareNode();
await import("./engine-process.js");
