// What a repository's attributes and filters do to its files.

import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { EXIT, UserError, writeFiles } from "../support/index.js";
import type { Git } from "./git.js";
import { namesText } from "./globs.js";
import { nulSeparated } from "./names.js";
import { gitIn, type Repository } from "./repository.js";

const CONVERTING = ["filter", "text", "eol", "crlf", "ident", "working-tree-encoding"];
/** The names under which git-crypt, transcrypt, git-agecrypt, sops and strongbox install their filters. */
const ENCRYPTING = /crypt|sops|strongbox/i;

type Attributes = Map<string, Record<string, string>>;

/** Resolves to the attributes by which git converts a file, for those of `paths` that have any. */
export async function attributesOf(git: Git, paths: string[]): Promise<Attributes> {
  const fields = paths.length > 0 ? await git.list(["check-attr", "-z", "--stdin", "--all"], nulSeparated(paths)) : [];
  const attributes: Attributes = new Map();
  for (let at = 0; at < fields.length; at += 3) {
    const [path = "", name = "", value = ""] = fields.slice(at, at + 3);
    if (CONVERTING.includes(name) && value !== "unset")
      attributes.set(path, { ...attributes.get(path), [name]: value });
  }
  return attributes;
}

/** Git stores a file as it is where its filter is not set up. `written` resolves to the files whose content is new. */
export async function refusePlainSecrets(
  git: Git,
  attributes: Attributes,
  written: () => Promise<string[]>,
): Promise<void> {
  for (const filter of new Set([...attributes.values()].map((one) => one.filter))) {
    if (!filter || !ENCRYPTING.test(filter)) continue;
    if (
      (await git.maybe(["config", `filter.${filter}.clean`])) ||
      (await git.maybe(["config", `filter.${filter}.process`]))
    )
      continue;
    const paths = (await written()).filter(
      (path) => attributes.get(path)?.filter === filter && existsSync(join(git.cwd, path)),
    );
    if (paths.length > 0)
      throw new UserError(
        `${namesText(paths)} would be committed as plain text, since the filter ${filter} has no key here`,
        EXIT.failed,
      );
  }
}

/** What a checkout needs of its source, to convert files as that does. */
export interface Conversions {
  settings: [key: string, value: string][];
  /** The source's own folder, which may hold attributes and keys. */
  commonDir: string;
}

export async function conversionsOf(repository: Repository): Promise<Conversions> {
  const pattern = "^(filter\\.|transcrypt\\.|core\\.(autocrlf|eol|attributesfile)$)";
  const printed = await gitIn(repository).maybe(["config", "--local", "--includes", "-z", "--get-regexp", pattern]);
  const settings = (printed ?? "")
    .split("\0")
    .slice(0, -1)
    .map((entry): [string, string] => {
      const [key = "", ...lines] = entry.split("\n");
      return [key, lines.length > 0 ? lines.join("\n") : "true"];
    });
  return { settings, commonDir: repository.commonDir };
}

export async function addConversions(repository: Repository, { settings, commonDir }: Conversions): Promise<void> {
  for (const [key, value] of settings) await gitIn(repository).run(["config", "--", key, value]);
  const attributes = join(commonDir, "info/attributes");
  if (existsSync(attributes)) writeFiles(repository.gitDir, { "info/attributes": readFileSync(attributes, "utf8") });
  // Git-crypt and transcrypt keep their keys and scripts here.
  for (const name of ["git-crypt", "crypt"])
    if (existsSync(join(commonDir, name))) symlinkSync(join(commonDir, name), join(repository.gitDir, name));
}
