// What the page shows is in its address, as `#/path?query`, so that a reload, Back and a copied link all keep it.

import { parse } from "regexparam";

export function addressNow(): { path: string; query: URLSearchParams } {
  const [path = "", query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: new URLSearchParams(query) };
}

export const pathOf = (...parts: string[]): string => parts.map(encodeURIComponent).join("/");

/** The values of a route's `:parts`, if the address is one of that route. */
export function partsOf(route: string): string[] | undefined {
  return parse(route).pattern.exec(addressNow().path)?.slice(1).map(decodeURIComponent);
}

/** This address, with other values. An empty one is left out. */
export function addressWith(values: Record<string, string | number | undefined>): string {
  const { path, query } = addressNow();
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, String(value));
    else query.delete(name);
  }
  return `#${path}${query.size > 0 ? `?${query}` : ""}`;
}

/** With `replace`, Back does not come here again. The page is drawn at once, before the next key is taken. */
export function go(address: string, replace: boolean = false): void {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}
