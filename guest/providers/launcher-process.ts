// The small process that starts an engine's calls. It reads orders, and prints reports.
import { jsonLine, jsonLines } from "../support/lines.js";
import type { Order, Report } from "./launcher.js";
import { runProcessHere } from "./runner.js";

// A write to a pipe blocks, so a program that floods is held back until the engine has read it.
const send = (report: Report): void => void process.stdout.write(jsonLine(report));
const running = new Map<number, AbortController>();

for await (const { id, launch, cwd = "", ...limits } of jsonLines<Order>(process.stdin)) {
  if (!launch) {
    running.get(id)?.abort();
    continue;
  }
  const controller = new AbortController();
  running.set(id, controller);
  void runProcessHere(launch, {
    ...limits,
    cwd,
    signal: controller.signal,
    onOutput: (stream, chunk) => send({ id, stream, base64: chunk.toString("base64") }),
  }).then((end) => {
    running.delete(id);
    send({ id, end });
  });
}
process.exit();
