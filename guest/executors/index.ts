export type { CallRunner, CommandRequest, Executed, Executor } from "./executor.js";
