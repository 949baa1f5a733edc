import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { EXIT, UserError } from "../../guest/support/index.js";

/** `rm` walks by descriptor, so a guest that swaps a folder for a link cannot lead it outside. Node's own goes by path. */
export async function removeFolder(path: string): Promise<void> {
  if (!existsSync(dirname(path))) return;
  const remove = () => execa("rm", ["-rf", "--", path], { reject: false });
  if (!(await remove()).failed) return;
  await execa("chmod", ["-R", "u+rwX", "--", path], { reject: false }); // Some caches are made read-only.
  const { failed, stderr } = await remove();
  if (failed) throw new UserError(`cannot delete ${path}: ${stderr.split("\n")[0]}`, EXIT.failed);
}
