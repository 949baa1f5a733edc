import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { parse } from "dotenv";
import { Git, isRepository } from "../../guest/code/index.js";
import { isInside, keysIn, readText } from "../../guest/support/index.js";
import type { Definition } from "../compose/deployment.js";

/** Returns the project's dotenv files. */
export function keyFilesOf({ file, envFiles }: Definition): string[] {
  return [join(dirname(file), ".env"), ...envFiles].filter(existsSync).map((path) => realpathSync(path));
}

/** Resolves to a dotenv file whose key has been committed to the repository at `top`, so that its history gives that key away. */
export async function committedKeyFile(definition: Definition, top: string): Promise<string | undefined> {
  for (const file of isRepository(top) ? keyFilesOf(definition).filter((one) => isInside(top, one)) : []) {
    const committed = await new Git(top).maybe(["cat-file", "blob", `HEAD:${relative(top, file)}`]);
    if (committed && keysIn(parse(readText(file, "the env file"))).some((key) => committed.includes(key))) return file;
  }
  return undefined;
}
