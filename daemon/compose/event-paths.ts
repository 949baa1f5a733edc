import { isObject, type Json } from "../../guest/support/index.js";

/** What a path such as `label.name` leads to. A list on the way stands for each of its items, unless one is named by number. */
export function valuesAt(value: Json | undefined, path: string): Json[] {
  const [step = "", ...rest] = path.split(".");
  if (Array.isArray(value) && !/^\d+$/.test(step)) return value.flatMap((item) => valuesAt(item, path));
  if (path === "") return value === undefined ? [] : [value];
  const isThere = typeof value === "object" && value !== null && Object.hasOwn(value, step);
  return isThere ? valuesAt(Reflect.get(value, step), rest.join(".")) : [];
}

/** Whether an event's body has, at each path of a trigger's `when`, that value or one of those. */
export function meetsWhen(body: Json, when: Record<string, string | string[]> = {}): boolean {
  return Object.entries(when).every(([path, wanted]) =>
    valuesAt(body, path).some((found) => !isObject(found) && [wanted].flat().includes(String(found))),
  );
}
