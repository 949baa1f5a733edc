#!/usr/bin/env node
// Speaks as `codex exec --json` does, and notes each launch. What it does is the test's own function.
import * as fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

if (process.argv[2] === "debug") {
  fs.writeSync(1, '{"models": []}'); // With no list, every model name passes.
  process.exit(0);
}

const dir = process.env.STAND_IN_DIR;
const prompt = await text(process.stdin);
const note = (file, value) => fs.appendFileSync(join(dir, file), `${JSON.stringify(value)}\n`);
// Each line of its profile counts as an argument.
const given = process.argv.slice(2);
const profile =
  given.includes("-p") && join(process.env.HOME, ".codex", `${given[given.indexOf("-p") + 1]}.config.toml`);
const argv = [...given, ...(profile ? fs.readFileSync(profile, "utf8").split("\n") : [])];
note("launches", { pid: process.pid, prompt: prompt.slice(0, 2000), argv, cwd: process.cwd() });
const launches = fs.readFileSync(join(dir, "launches"), "utf8").split("\n").slice(0, -1).map(JSON.parse);
const number = launches.findLastIndex(({ pid }) => pid === process.pid) + 1;
const attempt = launches.slice(0, number).filter((one) => one.prompt === prompt.slice(0, 2000)).length;

const say = (event) => new Promise((done) => process.stdout.write(`${JSON.stringify(event)}\n`, done));
const fail = async (message) => {
  await say({ type: "turn.failed", error: { message } });
  process.exit(1);
};
const useTool = (command) => say({ type: "item.completed", item: { id: command, type: "command_execution", command } });
const until = async (name) => {
  while (!fs.existsSync(join(dir, name))) await sleep(10);
};

await say({ type: "thread.started", thread_id: `thread-${number}` });
const { default: behave, data } = await import(join(dir, "behaviour.mjs"));
const reply = await behave({ prompt, number, attempt, argv, data, dir, fs, say, fail, useTool, sleep, until });
const answer = reply === undefined ? `re: ${prompt}` : typeof reply === "string" ? reply : JSON.stringify(reply);
await say({ type: "item.completed", item: { type: "agent_message", text: answer } });
await say({ type: "turn.completed", usage: { input_tokens: 80, cached_input_tokens: 0, output_tokens: 20 } });
