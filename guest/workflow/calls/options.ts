import { RunFault } from "../../journal/faults.js";
import { isObject, type Json, type JsonObject } from "../../support/json.js";
import { didYouMean } from "../../support/suggest.js";
import { clip } from "../../support/text.js";
import { MAX_DELAY_MS } from "../../support/time.js";

/** Read by the prelude, for every kind of call. */
const COMMON = ["key", "label", "phase"];

/** Reads the options that a script gave a call. `null` counts as absent. */
export class CallOptions {
  private readonly given: JsonObject;
  private readonly known = new Set(COMMON);

  /** `owner` is the function's name. */
  constructor(
    private readonly owner: string,
    given: Json | undefined,
  ) {
    this.given = isObject(given) ? given : {};
  }

  text(name: string): string | undefined {
    return (
      this.read<string>(
        name,
        "text of up to 1000 characters",
        (value) => typeof value === "string" && value.length <= 1000 && !value.includes("\0"),
      ) || undefined
    );
  }

  choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
    const expected = `one of ${choices.join(", ")}`;
    return this.read<T>(name, expected, (value) => choices.includes(value as T), choices);
  }

  count(name: string, most: number): number | undefined {
    const fits = (value: Json): boolean => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= most;
    return this.read<number>(name, `a whole number from 0 to ${most}`, fits);
  }

  duration(name: string): number | undefined {
    const ms = this.read<number>(
      name,
      "a positive number of milliseconds",
      (value) => typeof value === "number" && value > 0,
    );
    return ms && Math.min(ms, MAX_DELAY_MS);
  }

  /** Globs, from the workspace. */
  inputs(): string[] | undefined {
    const isGlob = (glob: Json): boolean =>
      typeof glob === "string" && glob.trim() !== "" && glob.length <= 4096 && !glob.startsWith("/");
    const fits = (value: Json): boolean => [value].flat().length <= 10_000 && [value].flat().every(isGlob);
    const given = this.read<string | string[]>(
      "inputs",
      "a list of up to 10000 globs from the workspace, such as src/**",
      fits,
    );
    return given === undefined ? given : [given].flat();
  }

  object(name: string): JsonObject | undefined {
    return this.read<JsonObject>(name, "an object", isObject);
  }

  read<T>(name: string, expected: string, fits: (value: Json) => boolean, near: readonly string[] = []): T | undefined {
    this.known.add(name);
    const value = this.given[name] ?? undefined;
    if (value === undefined || fits(value)) return value as T | undefined;
    const hint = typeof value === "string" ? didYouMean(value, near) : "";
    throw new RunFault(
      "usage",
      `${this.owner}(): ${name} must be ${expected}, not ${clip(JSON.stringify(value), 80)}.${hint}`,
    );
  }

  /** Call last. Scripts for other runners pass options that we lack, so this warns and does not fail. */
  reportUnknown(warn: (message: string) => void): void {
    for (const name of Object.keys(this.given)) {
      if (!this.known.has(name))
        warn(`${this.owner}() has no option "${clip(name, 80)}", so it is ignored.${didYouMean(name, this.known)}`);
    }
  }
}
