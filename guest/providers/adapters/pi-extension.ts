// What pi has no setting for, it does through an extension: this module's text is written out for each launch.

export interface PiOrders {
  /** Its built-in services, by name, with the address that each must use. */
  services: Record<string, string>;
  /** In Anthropic's terms. */
  effort?: string;
  /** Edits are refused outside this folder. */
  editsWithin?: string;
}

export const OUTSIDE = "agent-compose allows no edit outside the workspace";

export function piExtension(orders: PiOrders): string {
  return String.raw`import { lstatSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, relative, resolve } from "node:path";

const { services, effort, editsWithin } = ${JSON.stringify(orders)};

function isWithin(path) {
  let there = resolve(editsWithin, path.replace(/^@/, "").replace(/^~(?=$|\/)/, homedir()));
  try {
    while (!lstatSync(there, { throwIfNoEntry: false })) there = dirname(there);
    return relative(realpathSync(editsWithin), realpathSync(there)).split("/")[0] !== "..";
  } catch {
    return false;
  }
}

export default function (pi) {
  for (const [name, baseUrl] of Object.entries(services)) pi.registerProvider(name, { baseUrl });
  pi.on("tool_call", ({ toolName, input }) => {
    if (editsWithin && ["edit", "write"].includes(toolName) && !isWithin(String(input.path)))
      return { block: true, reason: ${JSON.stringify(OUTSIDE)} };
  });
  // It knows adaptive thinking by a list of names. Every Claude after 4.5 has it, and the newest refuse a budget.
  pi.on("before_provider_request", ({ payload }) => {
    const { thinking, ...rest } = payload;
    const isNew = /claude-/.test(payload.model) && !/claude-(3|\w+-4($|[-.][0-5]\b|-\d{8}))/.test(payload.model);
    if (!isNew || !["enabled", "disabled"].includes(thinking?.type)) return undefined;
    if (thinking.type === "disabled") return rest;
    return { ...rest, thinking: { type: "adaptive" }, ...(effort && { output_config: { effort } }) };
  });
}
`;
}
