import { findComposeFile, nameFromFolder } from "../../daemon/compose/find.js";
import type { GlobalOptions } from "../support/command.js";

/** The project that a command acts on. Only its name is read, so that a mistake elsewhere in the file blocks nothing. */
export async function projectName(options: GlobalOptions): Promise<string> {
  if (options.projectName) return options.projectName;
  const file = findComposeFile(options.file);
  const { ComposeDocument } = await import("../../daemon/compose/document.js");
  const document = new ComposeDocument(file);
  const { name } = document.value;
  return name == null
    ? nameFromFolder(file)
    : typeof name === "string"
      ? name
      : (document.typed(["name"]) ?? String(name));
}
