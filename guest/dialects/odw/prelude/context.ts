import type { Json, JsonObject } from "../../../support/json.js";
import type { Base } from "./base.js";

/** `context`: one JSON store for the whole run. */
export function makeContext({ kernel, config, coded, ambientOf, withAmbient }: Base) {
  const [MAX_VALUE_BYTES, MAX_TOTAL_BYTES] = [256 * 1024, 1024 * 1024];
  const { profile } = config.settings;
  let values: JsonObject = profile ? { ...config.context, $profile: { name: profile } } : {};
  const isMap = (value: unknown): value is JsonObject =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  const copy = (value: unknown): Json | undefined => kernel.copy(value, "a value of the context");
  const refuse = (code: string, message: string): never => {
    throw coded(`CONTEXT_${code}`, `context: ${message}`);
  };
  const bytesOf = (value: Json): number => unescape(encodeURIComponent(JSON.stringify(value))).length;

  const partsOf = (path: unknown): string[] => {
    const parts = `${ambientOf(kernel.here()).prefix}${path}`.split(".");
    if (typeof path !== "string" || parts.some((part) => /^(\s*|\d+|__proto__|prototype|constructor)$/.test(part)))
      refuse(
        "INVALID_PATH",
        `${JSON.stringify(path)} is not a path: it needs names between dots, and no number or reserved word`,
      );
    return parts;
  };
  const find = (path: unknown): Json | undefined =>
    partsOf(path).reduce<Json | undefined>(
      (at, part) => (isMap(at) && Object.hasOwn(at, part) ? at[part] : undefined),
      values,
    );

  /** Builds the new store beside the old, so that a refusal changes nothing. `undefined` deletes. */
  const write = (operation: string, path: string, value: Json | undefined): void => {
    const parts = partsOf(path);
    if (parts[0] === "$profile") refuse("INVALID_PATH", "$profile is reserved");
    if (value !== undefined && bytesOf(value) > MAX_VALUE_BYTES)
      refuse("SIZE_LIMIT_EXCEEDED", `${path} would be larger than 256 KB`);
    const replaced = (at: Json | undefined = {}, depth: number = 0): JsonObject => {
      if (!isMap(at)) return refuse("TYPE_MISMATCH", `${parts.slice(0, depth).join(".")} is not an object`);
      const part = parts[depth] as string;
      const next =
        depth === parts.length - 1 ? value : replaced(Object.hasOwn(at, part) ? at[part] : undefined, depth + 1);
      const changed = { ...at, [part]: next as Json };
      if (next === undefined) delete changed[part];
      return changed;
    };
    const next = replaced(values);
    if (bytesOf(next) > MAX_TOTAL_BYTES) refuse("SIZE_LIMIT_EXCEEDED", "it would be larger than 1 MB in all");
    values = next;
    kernel.note(`context.path.${operation}`, { path: parts.join(".") });
  };
  const given = (value: unknown): Json => {
    const copied = copy(value);
    return copied === undefined ? refuse("INVALID_VALUE", "a value must be JSON") : copied;
  };

  return {
    get: (path: string): Json | undefined => copy(find(path)),
    has: (path: string): boolean => find(path) !== undefined,
    set: (path: string, value: unknown): void => write("set", path, given(value)),
    delete(path: string): boolean {
      const had = find(path) !== undefined;
      if (had) write("delete", path, undefined);
      return had;
    },
    merge(path: string, value: unknown): void {
      const [before = {}, more] = [find(path), given(value)];
      write(
        "merge",
        path,
        isMap(before) && isMap(more)
          ? { ...before, ...more }
          : refuse("TYPE_MISMATCH", `merge() needs objects, at ${path}`),
      );
    },
    append(path: string, value: unknown): void {
      const [before = []] = [find(path)];
      write(
        "append",
        path,
        Array.isArray(before) ? [...before, given(value)] : refuse("TYPE_MISMATCH", `${path} is not an array`),
      );
    },
    snapshot: (options?: { metadata?: boolean }): unknown =>
      options?.metadata
        ? { values: copy(values), metadata: { scopeId: config.runId, serializedBytes: bytesOf(values) } }
        : copy(values),
    async scope(prefix: string, fn: () => unknown): Promise<unknown> {
      return kernel.within(withAmbient(kernel.here(), { prefix: `${partsOf(prefix).join(".")}.` }), fn);
    },
  };
}
