import { unescape as decoded } from "node:querystring";
import { StringDecoder } from "node:string_decoder";
import { isObject } from "./json.js";
import { isKey } from "./model-keys.js";
import { readSandbox } from "./sandbox.js";

export const REDACTED = "[REDACTED]";
/** A shorter value would be found in ordinary words. */
const MIN_LENGTH = 4;
/** A part of a secret is masked from this length on: one of its lines, or the start that a clipped text ends in. */
const MIN_PART_LENGTH = 8;
/** No forge makes a shorter token, and few people have a longer name. */
const MIN_TOKEN_LENGTH = 20;

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** Whether a variable's name fits one of `patterns`, in which `*` is any text. */
export function nameMatches(name: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => new RegExp(`^${pattern.split("*").map(escaped).join(".*")}$`, "i").test(name));
}

/** Returns the model keys and forge tokens. A local server's stand-in key, such as "none" or "ollama", is an ordinary word, and is left out. */
export function keysIn(env: Record<string, string | undefined>): string[] {
  return Object.entries(env).flatMap(([name, key = ""]) =>
    isKey(name) && key.length >= 2 * MIN_PART_LENGTH ? key : [],
  );
}

/**
 * Returns the variables that hide this process's model keys and forge tokens from an agent or a command, except those
 * that fit `allowed`. A sandbox hides none, since it has only what its agent was given.
 */
export function withheldKeys(allowed: readonly string[] = []): Record<string, undefined> {
  if (readSandbox().gatewayUrl) return {};
  const names = Object.keys(process.env).filter((name) => isKey(name) && !nameMatches(name, allowed));
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

/** Returns the passwords and tokens of the addresses in a text. */
export function loginsIn(text: string): string[] {
  return [...text.matchAll(/:\/\/([^\s/:]*)(?::([^\s/]*))?@/g)].flatMap(([, user = "", password = ""]) => {
    // A token can stand in the user's place, with no password or a made-up one.
    if (!password || password === "x-oauth-basic")
      return user.length >= MIN_TOKEN_LENGTH && /\d/.test(user) ? [user] : [];
    // A short password could be any word, so it counts only beside its user.
    return password.length < MIN_PART_LENGTH ? [`${user}:${password}`] : [password, decoded(password)];
  });
}

/** Takes secret values out of text. */
export class Secrets {
  /** Each value as it is, as one and two layers of JSON print it, and line by line. The longest come first. */
  readonly forms: string[];
  private readonly pattern?: RegExp;

  constructor(private readonly values: string[]) {
    const whole = values.map((value) => value.trim()).filter((value) => value.length >= MIN_LENGTH);
    const lines = whole.flatMap((value) => value.split(/\s*\n\s*/)).filter((line) => line.length >= MIN_PART_LENGTH);
    const forms = [...whole, ...lines].flatMap((value) => [value, inJson(value), inJson(inJson(value))]);
    this.forms = [...new Set(forms)].sort((a, b) => b.length - a.length);
    // The mask is matched too, so that masking twice changes nothing.
    if (forms.length > 0) this.pattern = new RegExp([...this.forms, REDACTED].map(escaped).join("|"), "g");
  }

  /** Those of an environment: keys, the variables that match `patterns`, and what a sandbox has been told. */
  static in(env: Record<string, string | undefined>, patterns: readonly string[] = []): Secrets {
    const { secrets: told = [], token } = readSandbox(env);
    const named = Object.entries(env).flatMap(([name, value = ""]) => (nameMatches(name, patterns) ? [value] : []));
    // The placeholder is worth nothing outside its sandbox.
    return new Secrets([...told, ...[...named, ...keysIn(env)].filter((value) => value !== token)]);
  }

  with(more: string[]): Secrets {
    return new Secrets([...this.values, ...more]);
  }

  /** Those of which `text` has all or a part. */
  foundIn(text: string): string[] {
    return this.values.filter((value) => new Secrets([value]).mask(text) !== text);
  }

  get isEmpty(): boolean {
    return !this.pattern;
  }

  mask(text: string): string {
    return this.pattern ? text.replace(this.pattern, REDACTED) : text;
  }

  /** Leaves every other byte as it is, in whatever encoding. */
  maskBytes(bytes: Buffer): Buffer {
    if (!this.pattern) return bytes;
    const asBytes = this.forms.map((form) => escaped(Buffer.from(form).toString("latin1")));
    return Buffer.from(bytes.toString("latin1").replace(new RegExp(asBytes.join("|"), "g"), REDACTED), "latin1");
  }

  /** Like `mask`, with another text in the place of each secret. */
  replace(text: string, by: (form: string) => string): string {
    return this.pattern ? text.replace(this.pattern, (form) => (form === REDACTED ? form : by(form))) : text;
  }

  /** For text that was clipped before it got here, perhaps in the middle of a secret. */
  maskClipped(text: string): string {
    const masked = this.mask(text);
    if (!this.pattern || !masked.endsWith("…")) return masked;
    const start = this.openEnd(masked.slice(0, -1));
    return masked.length - 1 - start >= MIN_LENGTH ? `${masked.slice(0, start)}${REDACTED}…` : masked;
  }

  /** Masks every string in a JSON value, keys included. */
  maskValue<T>(value: T): T {
    if (!this.pattern) return value;
    if (typeof value === "string") return this.mask(value) as T;
    if (Array.isArray(value)) return value.map((item) => this.maskValue(item)) as T;
    if (!isObject(value)) return value;
    const masked = new Map<string, unknown>();
    for (const [key, child] of Object.entries(value)) {
      const plain = this.mask(key);
      let shown = plain;
      // Two keys that are both secrets must not become one.
      for (let n = 2; shown !== key && (masked.has(shown) || Object.hasOwn(value, shown)); n++) shown = `${plain} ${n}`;
      masked.set(shown, this.maskValue(child));
    }
    return Object.fromEntries(masked) as T;
  }

  /** Masks JSON text so that it stays JSON, which it might not if a secret were also a number in it. */
  maskJson(text: string): string {
    return this.pattern ? JSON.stringify(this.maskValue(JSON.parse(text))) : text;
  }

  /** Masks output that comes in chunks. It holds back only an end that may be the start of a secret. */
  stream(): { push(chunk: Buffer | string): string; end(): string } {
    const decoder = new StringDecoder();
    let held = "";
    return {
      push: (chunk) => {
        const text = held + decoder.write(chunk);
        const cut = this.safeCut(text);
        held = text.slice(cut);
        return this.mask(text.slice(0, cut));
      },
      end: () => {
        const rest = held + decoder.end();
        held = "";
        return this.mask(rest);
      },
    };
  }

  /** The last place before which no more text can change what is masked. */
  private safeCut(text: string): number {
    if (!this.pattern) return text.length;
    let cut = this.openEnd(text);
    for (const { index, 0: found } of text.matchAll(this.pattern)) {
      if (index < cut && index + found.length > cut) cut = this.openEnd(text, index + found.length);
    }
    return cut;
  }

  /** Where the longest end of `text` starts that is the start of a secret, but not all of it. */
  private openEnd(text: string, from: number = 0): number {
    const earliest = Math.max(from, text.length - (this.forms[0]?.length ?? 0));
    for (let at = earliest; at < text.length; at++) {
      const end = text.slice(at);
      if (this.forms.some((form) => form.length > end.length && form.startsWith(end))) return at;
    }
    return text.length;
  }
}
