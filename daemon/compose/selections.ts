import type { Json, JsonObject } from "../../guest/support/index.js";
import { didYouMean, isObject } from "../../guest/support/index.js";
import type { ComposeDocument, Path } from "./document.js";
import { projectEquipment } from "./equipment.js";

/** Puts the project's workspaces and MCP servers in the place of the names by which agents select them. */
export function resolveSelections(document: ComposeDocument): void {
  const select = (key: "workspaces" | "mcp_servers", name: string, path: Path): JsonObject | undefined => {
    const declared = document.value[key];
    const all = isObject(declared) ? declared : {};
    if (!Object.hasOwn(all, name)) {
      document.add(path, `the project's ${key} have no "${name}".${didYouMean(name, Object.keys(all))}`);
      return undefined;
    }
    // A mistake in it is reported once, where it is written.
    const isSound = projectEquipment[key].safeParse({ [name]: all[name] }).success;
    return isSound ? { ...(all[name] as JsonObject), name } : undefined;
  };

  const { agents } = document.value;
  for (const [name, agent] of Object.entries(isObject(agents) ? agents : {})) {
    if (!isObject(agent)) continue;
    const workspace = selectedName(agent.workspace);
    if (workspace) agent.workspace = select("workspaces", workspace, ["agents", name, "workspace"]) ?? null;
    if (agent.mcp_servers == null) continue;
    const entries = [agent.mcp_servers].flat().map((entry) => selectedName(entry) ?? entry);
    agent.mcp_servers = entries.flatMap((entry, index): Json[] => {
      if (typeof entry !== "string") return [entry];
      const isRepeat = entries.indexOf(entry) < index;
      const server = !isRepeat && select("mcp_servers", entry, ["agents", name, "mcp_servers", index]);
      return server ? [server] : [];
    });
  }
}

/** A name, or a map with nothing but one. */
function selectedName(entry: Json | undefined): string | undefined {
  const name = isObject(entry) && Object.keys(entry).length === 1 ? entry.name : entry;
  return typeof name === "string" ? name : undefined;
}
