import { messageOf } from "../../support/errors.js";
import type { Json } from "../../support/json.js";

// Every change to the language's own globals is in this file: what is taken away so that a script replays the same,
// and what QuickJS lacks. `installBuiltins` is sent into QuickJS as its own text, and can use nothing outside itself.

const URL_PARTS = "href origin protocol username password host hostname port pathname search hash".split(" ");

const collators = new Map<string, Intl.Collator>();

/** Pure functions that the host lends to scripts, because QuickJS has neither URL parsing nor collation. */
const LENT = {
  url(input: string, base: string | null, part?: string, value?: string): Json {
    const url = new URL(input, base ?? undefined);
    if (part && URL_PARTS.includes(part)) Reflect.set(url, part, value);
    return Object.fromEntries(URL_PARTS.map((name) => [name, Reflect.get(url, name)]));
  },
  parseQuery: (query: string): Json => [...new URLSearchParams(query)],
  formatQuery: (pairs: string[][]): Json => new URLSearchParams(pairs).toString(),
  compare(a: string, b: string, locale: string | null, options: Intl.CollatorOptions | null): Json {
    const key = JSON.stringify([locale, options]);
    // Not the machine's locale: a resume elsewhere must sort the same way.
    const collator = collators.get(key) ?? new Intl.Collator(locale ?? "en", options ?? undefined);
    if (collators.size < 100) collators.set(key, collator);
    return collator.compare(a, b);
  },
};

export function answerBuiltin(text: string): string {
  const [name, ...args] = JSON.parse(text) as [keyof typeof LENT, ...Json[]];
  try {
    return JSON.stringify({ value: Reflect.apply(LENT[name], undefined, args) });
  } catch (error) {
    return JSON.stringify({ error: messageOf(error) });
  }
}

export function installBuiltins(global: Record<string, unknown>): void {
  const askText = global.__lend as (text: string) => string;
  const ask = <T>(...request: unknown[]): T => {
    const { value, error } = JSON.parse(askText(JSON.stringify(request)));
    if (error) throw new TypeError(`${error}: ${request[1]}`);
    return value;
  };
  const define = (owner: object, name: string, value: unknown): void => {
    Object.defineProperty(owner, name, { value, writable: true, configurable: true });
  };

  // It is a ReferenceError, so that no branch turns it into null.
  const refuse = (what: string): never => {
    throw new ReferenceError(
      `${what} is not available, since a resume must repeat the same calls: pass the value in args`,
    );
  };
  define(Math, "random", () => refuse("Math.random()"));
  define(Date, "now", () => refuse("Date.now()"));
  const SteadyDate = new Proxy(Date, {
    apply: () => refuse("Date()"),
    construct: (target, args, made) => (args.length ? Reflect.construct(target, args, made) : refuse("new Date()")),
  });
  define(Date.prototype, "constructor", SteadyDate);
  define(global, "Date", SteadyDate);
  for (const name of ["performance", "WeakRef", "FinalizationRegistry", "__lend"]) delete global[name];

  define(String.prototype, "localeCompare", function (this: string, other: unknown, locale: unknown, options: unknown) {
    return ask("compare", `${this}`, `${other}`, locale, options);
  });

  const clone = (value: unknown, seen: Map<unknown, unknown>): unknown => {
    if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
      throw new TypeError(`structuredClone cannot copy a ${value instanceof Promise ? "promise" : typeof value}`);
    }
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    const keep = <T>(copy: T): T => seen.set(value, copy).get(value) as T;
    if (value instanceof Date) return keep(new Date(value.getTime()));
    if (value instanceof RegExp) return keep(new RegExp(value));
    if (value instanceof ArrayBuffer || value instanceof Object.getPrototypeOf(Uint8Array))
      return keep((value as Uint8Array).slice(0));
    if (value instanceof Error)
      return keep(Object.assign(new Error(value.message), { name: value.name, stack: value.stack }));
    if (value instanceof Map || value instanceof Set) {
      const copy = keep(value instanceof Map ? new Map() : new Set());
      for (const [key, item] of value.entries()) {
        if (copy instanceof Map) copy.set(clone(key, seen), clone(item, seen));
        else copy.add(clone(item, seen));
      }
      return copy;
    }
    const copy = keep(Array.isArray(value) ? new Array(value.length) : {});
    for (const [key, item] of Object.entries(value)) {
      Object.defineProperty(copy, key, {
        value: clone(item, seen),
        writable: true,
        enumerable: true,
        configurable: true,
      });
    }
    return copy;
  };
  define(global, "structuredClone", (value: unknown) => clone(value, new Map()));

  type Pair = [name: string, value: string];
  /** Where a query's pairs are kept: in itself, or in the URL that it belongs to. */
  const stores = new WeakMap<object, { read(): Pair[]; write(pairs: Pair[]): void }>();
  const pairsOf = (query: object): Pair[] => stores.get(query)?.read() ?? [];
  const rewrite = (query: object, pairs: Pair[]): void => stores.get(query)?.write(pairs);

  class URLSearchParams {
    constructor(init: string | Iterable<unknown[]> | object = "") {
      const entries =
        typeof init !== "object"
          ? ask<Pair[]>("parseQuery", `${init}`)
          : Symbol.iterator in init
            ? [...init]
            : Object.entries(init);
      let pairs = entries.map(([name, value]): Pair => [`${name}`, `${value}`]);
      stores.set(this, {
        read: () => pairs,
        write: (next) => {
          pairs = next;
        },
      });
    }
    get size(): number {
      return pairsOf(this).length;
    }
    get(name: unknown): string | null {
      return this.getAll(name)[0] ?? null;
    }
    getAll(name: unknown): string[] {
      return pairsOf(this).flatMap(([key, value]) => (key === `${name}` ? [value] : []));
    }
    has(name: unknown, value?: unknown): boolean {
      return this.getAll(name).some((one) => value === undefined || one === `${value}`);
    }
    append(name: unknown, value: unknown): void {
      rewrite(this, [...pairsOf(this), [`${name}`, `${value}`]]);
    }
    delete(name: unknown, value?: unknown): void {
      rewrite(
        this,
        pairsOf(this).filter(([key, one]) => key !== `${name}` || (value !== undefined && one !== `${value}`)),
      );
    }
    set(name: unknown, value: unknown): void {
      const at = pairsOf(this).findIndex(([key]) => key === `${name}`);
      const others = pairsOf(this).filter(([key]) => key !== `${name}`);
      rewrite(this, others.toSpliced(at === -1 ? others.length : at, 0, [`${name}`, `${value}`]));
    }
    sort(): void {
      rewrite(
        this,
        pairsOf(this).toSorted(([a], [b]) => (a < b ? -1 : Number(a > b))),
      );
    }
    forEach(visit: (value: string, name: string, query: this) => void): void {
      for (const [name, value] of this) visit(value, name, this);
    }
    keys(): Iterator<string> {
      return pairsOf(this)
        .map(([name]) => name)
        .values();
    }
    values(): Iterator<string> {
      return pairsOf(this)
        .map(([, value]) => value)
        .values();
    }
    entries(): Iterator<Pair> {
      return pairsOf(this).values();
    }
    [Symbol.iterator](): Iterator<Pair> {
      return this.entries();
    }
    toString(): string {
      return ask("formatQuery", pairsOf(this));
    }
  }

  class URL {
    declare href: string;
    declare search: string;
    readonly searchParams = new URLSearchParams();
    constructor(input: unknown, base?: unknown) {
      let parts = ask<Record<string, string>>("url", `${input}`, base === undefined ? null : `${base}`);
      for (const name of Object.keys(parts)) {
        const set = (value: unknown): void => {
          parts = ask("url", parts.href, null, name, `${value}`);
        };
        Object.defineProperty(this, name, { get: () => parts[name], set });
      }
      stores.set(this.searchParams, {
        read: () => ask("parseQuery", this.search),
        write: (pairs) => {
          this.search = ask("formatQuery", pairs);
        },
      });
    }
    static parse(input: unknown, base?: unknown): URL | null {
      try {
        return new URL(input, base);
      } catch {
        return null;
      }
    }
    static canParse(input: unknown, base?: unknown): boolean {
      return URL.parse(input, base) !== null;
    }
    toString(): string {
      return this.href;
    }
    toJSON(): string {
      return this.href;
    }
  }
  define(global, "URL", URL);
  define(global, "URLSearchParams", URLSearchParams);
}
