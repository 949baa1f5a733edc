import type { ZodError } from "zod";
import type { ComposeDocument, Path } from "./document.js";

/** Gives each of zod's issues its place in the file. `base` is the path of what was parsed. */
export function reportIssues(document: ComposeDocument, error: ZodError, base: Path = []): void {
  for (const issue of error.issues) {
    const path = [...base, ...issue.path];
    if (issue.code !== "unrecognized_keys") {
      document.add(path, issue.message, issue.code === "invalid_key" ? "key" : "value");
      continue;
    }
    const complaints = issue.message.split("\n");
    for (const [index, key] of issue.keys.entries())
      document.add([...path, key], complaints[index] ?? "unknown key", "key");
  }
}
