// Runs one tool call. It reads a `ToolRequest` from standard input; what it prints is the call's activity.

import { writeFileSync } from "node:fs";
import { register } from "node:module";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { abortOnSignals } from "../../process/signals.js";
import { bundlePath } from "../../support/bundle.js";
import { messageOf } from "../../support/errors.js";
import type { ToolRequest } from "../../workflow/calls/tool.js";

const { file, args, context, replyFile } = (await json(process.stdin)) as ToolRequest;
register(pathToFileURL(bundlePath("tool-hooks.js")));
Object.assign(globalThis, { defineTool: (definition: unknown) => definition });

let reply: string;
try {
  const { default: tool } = await import(pathToFileURL(file).href);
  const value = await tool.run(args, { ...context, signal: abortOnSignals().signal, log: console.log });
  reply = JSON.stringify({ value: value ?? null });
} catch (error) {
  reply = JSON.stringify({ error: messageOf(error) });
}
writeFileSync(replyFile, reply);
process.exit(); // A timer or socket that the tool left open must not hold the run.
