export { FORMATS } from "../dialects/formats.js";
export { runEngine } from "./engine.js";
export { type EngineRequest, engineLaunch, spawnEngine } from "./launch.js";
export { Conversation, replyText, TURN_SOURCE } from "./turn.js";
