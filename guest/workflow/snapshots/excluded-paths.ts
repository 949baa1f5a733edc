import { existsSync, lstatSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { fileIdOf, noteOutputs, outputsOf } from "../../journal/index.js";
import { isInside } from "../../support/index.js";

/** This matches the folder or the page of a run whose id we made. */
const OF_A_RUN = /(^|\/)run_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\/|\.html$)/;

/** The files that say nothing about the code. Paths are relative to `top`. */
export class ExcludedPaths {
  private readonly folders: string[] = [];
  private readonly own = new Set<string>();
  private readonly ids = new Set<string>();

  /** `reportFolders` are left out wherever they are. */
  constructor(
    private readonly top: string,
    private readonly runDir: string,
    private readonly reportFolders: string[],
  ) {}

  /** Adds a folder of ours that may lie in the workspace. */
  addStore(path: string): void {
    const inside = this.fromTop(path);
    if (inside) this.folders.push(`${inside}/`);
  }

  /** Adds files or folders of the workflow itself. A resume knows them too, before it has loaded them. */
  addWorkflowFiles(paths: string[]): void {
    const fresh = paths.filter((path) => this.fromTop(path) && !this.own.has(this.fromTop(path)));
    for (const path of fresh) this.own.add(this.fromTop(path));
    noteOutputs(this.runDir, fresh);
  }

  /** Other commands may have added to the run's outputs. */
  reread(): void {
    for (const one of outputsOf(this.runDir)) {
      if (isAbsolute(one)) this.own.add(this.fromTop(one));
      else this.ids.add(one);
    }
  }

  /** A generated file goes into no snapshot. */
  readonly isGenerated = (path: string): boolean => {
    if (OF_A_RUN.test(path) || this.folders.some((folder) => `${path}/`.startsWith(folder))) return true;
    if (this.reportFolders.some((folder) => `/${path}/`.includes(`/${folder}/`))) return true;
    return this.ids.size > 0 && this.ids.has(this.idOf(path));
  };

  /** An excluded file counts in no comparison. */
  readonly has = (path: string): boolean => this.isOwn(path) || this.isGenerated(path);

  private isOwn(path: string): boolean {
    return path !== "." && (this.own.has(path) || this.isOwn(dirname(path)));
  }

  private idOf(path: string): string {
    try {
      return fileIdOf(lstatSync(join(this.top, path)));
    } catch {
      return ""; // It is gone.
    }
  }

  /** Returns an empty text for a path that is outside. */
  private fromTop(path: string): string {
    const real = existsSync(path) ? realpathSync(path) : path;
    return isInside(this.top, real) ? relative(this.top, real) : "";
  }
}
