import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { findRunPlace } from "../../daemon/runs/places.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { refuseRemote } from "../connection.js";
import { withEntry } from "../entries.js";
import { print, printJson, tell, warn } from "../output/print.js";

export interface UiOptions extends GlobalOptions {
  port: number;
  open: boolean;
}

function openBrowser(url: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const program = BROWSER || (process.platform === "darwin" ? "open" : (DISPLAY || WAYLAND_DISPLAY) && "xdg-open");
  if (!program) return;
  spawn(program, [url], { detached: true, stdio: "ignore" })
    .on("error", () => warn(`${program} could not be started: open the address yourself`))
    .unref();
}

export async function ui(runId: string | undefined, options: UiOptions): Promise<void> {
  refuseRemote("ui");
  const place = runId === undefined ? undefined : findRunPlace(runId);
  const url = await withEntry("web", ({ serve }) => serve(options.port, place?.runId));
  if (options.json) printJson({ url });
  else print(url);
  tell("Whoever has this address can read and steer your runs. Ctrl-C closes it; runs go on.");
  if (options.open) openBrowser(url);
}

export async function htmlReport(runId: string, file: string | true, options: GlobalOptions): Promise<void> {
  const place = findRunPlace(runId);
  const html = await withEntry("web", ({ reportHtml }) => reportHtml(place));
  if (file === "-") return void process.stdout.write(html);
  const path = resolve(file === true ? `${place.runId}.html` : file);
  try {
    writeFileSync(path, html);
  } catch (error) {
    throw new UserError(`cannot write the report: ${messageOf(error)}`, 1);
  }
  if (options.json) printJson({ path });
  else print(path);
}
