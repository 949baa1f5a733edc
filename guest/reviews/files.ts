import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { RunHeader } from "../journal/events.js";
import { setting } from "../support/environment.js";
import { type Files, writeFiles } from "../support/files.js";
import { sha256 } from "../support/hash.js";
import { optionsOf } from "../workflow/options.js";
import type { EndedRun } from "../workflow/script/dialect.js";
import { reviewMarkdown } from "./markdown.js";
import { reviewOf } from "./read.js";
import { reviewSarif } from "./sarif.js";

/** The folder in which Codex Workflows keeps a project's runs. */
export function storeRootOf(header: Pick<RunHeader, "workspace" | "options">): string {
  const [{ workspace }, options] = [header, optionsOf(header)];
  if (options.storeRoot) return resolve(workspace, options.storeRoot);
  if (options.storageScope === "project") return join(workspace, ".codex-workflows");
  const codexHome = setting("CODEX_HOME") ?? join(homedir(), ".codex");
  return join(codexHome, "codex-workflows", "projects", sha256(workspace).slice(0, 16));
}

export function reviewFiles({ run, runDir, last }: EndedRun): Files {
  const review = reviewOf(runDir, run, last.result);
  if (!review) return {};
  return {
    "final.md": `${reviewMarkdown(review, runDir, run, last.status)}\n`,
    "findings.json": review,
    "findings.sarif": reviewSarif(review, run),
  };
}

export function leaveReview(ended: EndedRun): string {
  const header = ended.run.header as RunHeader;
  const { storageScope, storeRoot } = header.options;
  const dir = storageScope || storeRoot ? join(storeRootOf(header), "runs", header.runId) : ended.runDir;
  writeFiles(dir, reviewFiles(ended));
  return `report: ${join(dir, "final.md")}`;
}
