import { createHash } from "node:crypto";
import { createReadStream, existsSync, lstatSync, statSync } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import dockerignore from "@balena/dockerignore";
import { pack } from "tar-fs";
import { readText, UserError } from "../../../guest/support/index.js";

/** BuildKit reads the Dockerfile from the tar. One that is ignored, or lies outside the context, gets this name. */
const ADDED_DOCKERFILE = ".agent-compose.Dockerfile";

export interface BuildContext {
  dockerfile: string;
  /** Its name in the tar. */
  entry: string;
  /** This changes when any file that the build can see does. */
  hash: string;
  tar(): Readable;
}

/** Resolves to the files that `docker build` would send. Docker applies no `.dockerignore` to a tar that it is handed. */
export async function readBuildContext(
  dir: string,
  dockerfilePath: string,
  /** Other bases, by how the Dockerfile's own are written. */
  standIns?: Map<string, string>,
): Promise<BuildContext> {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`the build context ${dir} is not a folder`);
  const dockerfile = readText(dockerfilePath, "the Dockerfile").replace(
    /(?<=^\s*FROM\s+(?:--\S+\s+)*)\S+/gim,
    (base) => standIns?.get(base) ?? base,
  );
  const ignoreFile = [`${dockerfilePath}.dockerignore`, join(dir, ".dockerignore")].find(existsSync);
  const entries = await listEntries(dir, ignoreFile ? readText(ignoreFile, "the ignore file") : "");

  const hash = createHash("sha256").update(dockerfile);
  for (const entry of entries) {
    const path = join(dir, entry);
    const stats = await lstat(path);
    hash.update(
      JSON.stringify([
        entry,
        stats.mode,
        stats.isFile() ? stats.size : stats.isSymbolicLink() && (await readlink(path)),
      ]),
    );
    if (stats.isFile()) for await (const chunk of createReadStream(path)) hash.update(chunk);
  }

  const entry = entries.find(
    (name) => !standIns && join(dir, name) === dockerfilePath && !lstatSync(dockerfilePath).isSymbolicLink(),
  );
  const tar = (): Readable =>
    pack(dir, {
      entries: [...entries],
      ignore: () => true, // Every entry is listed, so folders must not be walked again.
      strict: false,
      map: (header) => ({ ...header, uid: 0, gid: 0 }),
      finalize: false,
      finish(archive) {
        if (!entry) archive.entry({ name: ADDED_DOCKERFILE }, dockerfile);
        archive.finalize();
      },
    }) as unknown as Readable;
  return { dockerfile, entry: entry ?? ADDED_DOCKERFILE, hash: hash.digest("hex"), tar };
}

async function listEntries(dir: string, patterns: string): Promise<string[]> {
  const ignore = (dockerignore as unknown as typeof dockerignore.default)({ ignorecase: false }).add(patterns);
  const exceptions = patterns.split("\n").flatMap((line) => /^\s*!\s*(?:\.?\/)?([^*?[\\\r]*)/.exec(line)?.[1] ?? []);
  // An exception can bring back a file from inside an ignored folder.
  const mayHoldException = (folder: string): boolean =>
    exceptions.some((start) => start.startsWith(folder) || folder.startsWith(start));

  const entries: string[] = [];
  const walk = async (folder: string): Promise<void> => {
    const children = await readdir(join(dir, folder), { withFileTypes: true });
    for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const entry = folder + child.name;
      const ignored = ignore.ignores(entry);
      if (!ignored) entries.push(entry);
      if (child.isDirectory() && (!ignored || mayHoldException(`${entry}/`))) await walk(`${entry}/`);
    }
  };
  await walk("");
  return entries;
}

/** Returns the images that a Dockerfile starts from, as far as its text and `args` tell, each with how it is written. */
export function baseImagesOf(dockerfile: string, args: Record<string, string>): Map<string, string> {
  const values = new Map<string, string>();
  const stages = new Set(["scratch"]);
  const bases = new Map<string, string>();
  const expand = (text: string): string =>
    text.replace(
      /\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)/g,
      (_whole, braced, fallback, bare) => values.get(braced ?? bare) || (fallback ?? ""),
    );
  let inStage = false;
  for (const line of dockerfile.replace(/\\\r?\n/g, " ").split("\n")) {
    const [, name, value = ""] = /^\s*ARG\s+(\w+)(?:=["']?([^"'\s]*))?/i.exec(line) ?? [];
    if (name && !inStage) values.set(name, args[name] ?? expand(value));
    const [, from, stage] = /^\s*FROM\s+(?:--\S+\s+)*(\S+)(?:\s+AS\s+(\S+))?\s*$/i.exec(line) ?? [];
    if (!from) continue;
    inStage = true;
    if (expand(from) && !stages.has(expand(from).toLowerCase())) bases.set(expand(from), from);
    if (stage) stages.add(stage.toLowerCase());
  }
  return bases;
}
