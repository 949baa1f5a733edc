import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Pin } from "../../guest/code/index.js";
import { syncPath } from "../../guest/journal/index.js";

/** Exactly what a workspace is made from. */
export interface Origin {
  /** The name of the mirror that has its objects. */
  mirror: string;
  pin: Pin;
  /** Where the mirror has its branches and tags. */
  space?: string;
  /** It is the user's folder, whose branches are local ones. */
  isFolder?: boolean;
  /** A tree of the ignored files that `include` names. */
  included?: string;
  hasLfs?: boolean;
  target: string;
  /** It is an event's commit or a pull request's, and not the source's own. */
  isForeign?: boolean;
  /** It is a stranger's, and this job brought it in. The runs on it are kept apart from all others. */
  strangerJob?: string;
  /** The name of what set-up made. */
  setUp?: string;
  /** On the local driver, the folder in which set-up ran. Its result works nowhere else. */
  setUpRoot?: string;
  /** This changes with the image, and with set-up's command and inputs. */
  environment?: string;
}

export type Fetched = Pick<Origin, "pin" | "space" | "isFolder" | "included" | "hasLfs">;

/** The daemon's own note of a sandbox's workspace. It lies where the guest cannot reach. */
export interface WorkspaceNote {
  /** This is absent for a workspace that is a clone of its own, as those of database version 1 are. */
  laid?: {
    /** What its files were made from. */
    origin: Origin;
    /** While it is shrunk, this lists the paths of its origin that had been removed. */
    gone?: string[];
    listsFolders?: boolean;
  };
  /** What it has last followed. */
  now: Origin;
  /** Stands for that, and for the branches and tags that it was given with it. */
  followed?: string;
}

const noteFile = (sandboxDir: string): string => join(sandboxDir, "workspace.json");

export function readNote(sandboxDir: string): WorkspaceNote | undefined {
  return existsSync(noteFile(sandboxDir)) ? JSON.parse(readFileSync(noteFile(sandboxDir), "utf8")) : undefined;
}

export const removeNote = (sandboxDir: string): void => rmSync(noteFile(sandboxDir), { force: true });

export function writeNote(sandboxDir: string, note: WorkspaceNote): void {
  const file = noteFile(sandboxDir);
  writeFileSync(`${file}.partial`, JSON.stringify(note));
  syncPath(`${file}.partial`);
  renameSync(`${file}.partial`, file);
  syncPath(sandboxDir);
}

/** Beside the workspace, on the host as in a container, so that one relative path leads to it in both. */
export const SOURCE_LINK = ".agent-compose-source";

/** Returns the origin that a row of the database holds. */
export const originOf = (row: { origin: string | null } | undefined): Origin | undefined =>
  row?.origin ? JSON.parse(row.origin) : undefined;
