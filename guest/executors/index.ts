export type { Executor } from "./executor.js";
