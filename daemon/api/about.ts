import { version } from "../../guest/support/bundle.js";
import type { VersionReply } from "./replies.js";

export function about(): Pick<VersionReply, "version" | "os" | "arch" | "compiled_drivers"> {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return { version: version(), os: process.platform, arch, compiled_drivers: ["docker", "local"] };
}
