// What people have allowed the MCP server to run on this machine. Each request and each allowance is a file.

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { homePath, sha256, UserError } from "../../guest/support/index.js";

/** `hash` stands for a workflow's files, its folder and its rights. `question` puts that into words. */
export interface AllowanceRequest {
  hash: string;
  question: string;
}

/** This stands in the place of a run's id, for a run that has not begun. */
const NEXT_RUN = " next";

const pathOf = (name: string): string => join(homePath(), "workflows", "allowed", name);
/** With no `firstRunId`, that of "always". An allowance for one run also covers its resumes. */
const recordOf = (hash: string, firstRunId: string = ""): string => pathOf(sha256(hash + firstRunId));

function write(path: string, request: AllowanceRequest): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, JSON.stringify(request));
}

export function allow(request: AllowanceRequest, span: "once" | "always"): void {
  write(recordOf(request.hash, span === "once" ? NEXT_RUN : undefined), request);
}

export function isAllowed(hash: string, firstRunId: string = NEXT_RUN): boolean {
  return existsSync(recordOf(hash)) || existsSync(recordOf(hash, firstRunId));
}

/** Says whether a run may go on, and uses up an allowance that was given once. */
export function takeAllowance(hash: string, firstRunId: string): boolean {
  if (!isAllowed(hash, firstRunId) && isAllowed(hash)) renameSync(recordOf(hash, NEXT_RUN), recordOf(hash, firstRunId));
  return isAllowed(hash, firstRunId);
}

/** Returns the id that `workflow allow` takes. */
export function fileRequest(request: AllowanceRequest): string {
  const id = request.hash.slice(0, 16);
  write(pathOf(`request-${id}`), request);
  return id;
}

export function readRequest(id: string): AllowanceRequest {
  const path = pathOf(`request-${id.toLowerCase()}`);
  if (!/^[0-9a-f]{16}$/i.test(id) || !existsSync(path))
    throw new UserError(`no workflow waits for approval under the id "${id}" in ${homePath()}`);
  return JSON.parse(readFileSync(path, "utf8"));
}
