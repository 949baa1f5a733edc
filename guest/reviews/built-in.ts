import { bundlePath } from "../support/bundle.js";
import { isFile } from "../support/files.js";

// The built-in workflows. They are part of the guest bundle, so every sandbox has them.

export const BUILT_IN_NAMES = [
  "bug-sweep",
  "bug-sweep-deep",
  "fix",
  "nightly-review",
  "pull-request-review",
  "release-diff-review",
  "security-auth-review",
];
/** The child workflows that they run. */
const PARTS = ["agent-compose-review", "agent-compose-proof"];

export function builtInFile(name: string): string | undefined {
  return BUILT_IN_NAMES.includes(name) || PARTS.includes(name) ? bundlePath(`workflows/${name}.js`) : undefined;
}

/** A project cannot stand in for a part of the built-in workflows, since it may be the very thing under review. */
export const builtInPart = (name: string): string | undefined => (PARTS.includes(name) ? builtInFile(name) : undefined);

/** Where no such file exists, `bug-sweep` and `workflows/bug-sweep.workflow.js` mean the built-in one, in any folder. */
export function orBuiltIn(path: string): string {
  const [, filed, bare] = /(?:^|\/)(?:workflows\/([a-z-]+)\.workflow\.js|([a-z-]+))$/.exec(path) ?? [];
  const builtIn = builtInFile(filed ?? bare ?? "");
  return builtIn && !isFile(path) ? builtIn : path;
}
