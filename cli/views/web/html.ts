import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { RunLocation } from "../../runs/locations.js";
import { nodesOf } from "../board/board.js";
import { BoardReader } from "../board/board-reader.js";
import { changeOf } from "../board/changes.js";
import { MAX_TEXT_LENGTH, runReply } from "./runs.js";
import type { Snapshot } from "./shapes.js";

/** For all prompts and results of a report together, so that a browser can still open that of a large run. */
const REPORT_LENGTH = 40_000_000;
const REPORT_CHANGES = 20;

const built = (name: string): string => readFileSync(new URL(`./web/${name}`, import.meta.url), "utf8");
const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** The whole page in one file. Its policy lets it run its own script and no other, and load nothing. One that `isShared` has people sign in. */
export function pageHtml(snapshot?: Snapshot, isShared: boolean = false): string {
  const [script, style] = [built("page.js"), built("page.css")];
  const policy = [
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:",
    `script-src ${hashOf(script)}; style-src ${hashOf(style)}`,
    ...(snapshot ? [] : ["connect-src 'self'"]),
  ];
  const data = snapshot && JSON.stringify(snapshot).replaceAll("<", "\\u003c");
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>agent-compose</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<div id="page"${isShared ? " data-shared" : ""}></div>
${data ? `<script id="snapshot" type="application/json">${data}</script>` : ""}
<script>${script}</script>
</html>
`;
}

export async function reportHtml(location: RunLocation): Promise<string> {
  const reader = new BoardReader(location);
  const reply = await runReply(reader);
  const { calls } = reply.board;
  const maxLength = Math.min(MAX_TEXT_LENGTH, Math.floor(REPORT_LENGTH / 2 / calls.length));
  const details = nodesOf(reply.board).map(({ index }) => [index, reader.detail(index, maxLength)]);
  const changes: Snapshot["changes"] = {};
  for (const { index } of calls.filter(({ change }) => change).slice(-REPORT_CHANGES))
    changes[index] = await changeOf(location, reader.run, index).catch(() => undefined);
  return pageHtml({ ...reply, changes, details: Object.fromEntries(details), takenAt: Date.now() });
}
