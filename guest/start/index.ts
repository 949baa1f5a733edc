export { runEngine } from "./engine.js";
export { type EngineOrder, engineLaunch, spawnEngine } from "./launch.js";
export type { RunStanding } from "./standing.js";
export { Conversation, replyText, TURN_SOURCE } from "./turn.js";
