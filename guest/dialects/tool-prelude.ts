import type { JsonObject } from "../support/json.js";
import type { Kernel } from "../workflow/script/kernel.js";

interface ToolInput {
  definition?: unknown;
  args?: unknown;
  id?: string;
  label?: string;
  timeoutMs?: number;
  failureMode?: string;
}

export type Tool = (input: ToolInput | undefined) => Promise<unknown>;

/** `tool()`, for every dialect that has it. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function makeTool(kernel: Kernel): Tool {
  const misuse = (message: string): never => kernel.fault(new TypeError(`tool(): ${message}`));
  const STATUSES: Record<string, string> = { TOOL_TIMEOUT: "timed_out", stopped: "cancelled" };
  let count = 0;

  return async (input) => {
    const { definition, args, id, label, timeoutMs, failureMode = "throw" } = input ?? {};
    if (typeof definition !== "string") return misuse("it takes { definition, args }, where definition is a tool's id");
    if (args === undefined) return misuse("args is required");
    if (failureMode !== "throw" && failureMode !== "settled") return misuse('failureMode must be "throw" or "settled"');
    const toolCallId = id ?? `tool-${`${++count}`.padStart(4, "0")}-${definition}`;
    const given = kernel.copy(
      { definition, args, id: toolCallId, options: { timeoutMs } },
      "what was passed to tool()",
    );
    try {
      const done = (await kernel.call("tool", given as JsonObject, {
        key: id,
        label: label ?? definition,
      })) as JsonObject;
      return failureMode === "throw" ? done.value : { ok: true, status: "succeeded", toolCallId, definition, ...done };
    } catch (error) {
      const { name, message, code } = error as Error & { code: string };
      if (failureMode === "throw" || name !== "CallError" || code === "TOOL_INVALID_INPUT") throw error;
      return { ok: false, status: STATUSES[code] ?? "failed", toolCallId, definition, error: { name, message, code } };
    }
  };
}
