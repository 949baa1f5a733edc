import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../../guest/code/index.js";

/** Returns a git that can sign with an SSH key. `dir` is the publisher's own, which no sandbox sees and which is deleted after use. */
export function signingWith(git: Git, dir: string, key: string): Git {
  const file = join(dir, "signing-key");
  writeFileSync(file, key, { mode: 0o600 });
  return git.with({ settings: ["gpg.format=ssh", "gpg.ssh.program=ssh-keygen", `user.signingKey=${file}`] });
}
