import { type Document, isAlias, isMap, isScalar, isSeq, type LineCounter, type Node } from "yaml";
import type { Json, JsonObject } from "../../guest/support/index.js";
import { isObject, isTooDeep, MAX_JSON_DEPTH, messageOf, UserError } from "../../guest/support/index.js";
import { MAX_ALIAS_COUNT, readYaml } from "../../guest/yaml/index.js";

export type Path = readonly PropertyKey[];

export interface Problem {
  file: string;
  line: number;
  column: number;
  message: string;
}

const MAX_SHOWN_PROBLEMS = 100;

/** A YAML file that knows where each of its values is written, and gathers its problems to report them together. */
export class ComposeDocument {
  /** A copy of its own: what an anchor shares is repeated. */
  readonly value: JsonObject;
  private readonly text: string;
  private readonly document: Document;
  private readonly lines: LineCounter;
  private readonly problems: Problem[] = [];
  private readonly faultyPaths: string[] = [];

  constructor(readonly file: string) {
    const { text, document, lines, mistakes } = readYaml(file, "the compose file");
    [this.text, this.document, this.lines] = [text, document, lines];
    for (const { offset, message } of mistakes) this.addAt(offset, message);
    // What is left after a syntax error is a guess, and would only add errors that are not real.
    if (mistakes.some(({ code }) => code !== "DUPLICATE_KEY")) this.throwProblems();
    let value: Json = null;
    try {
      value = this.document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
      if (isTooDeep(value))
        throw new Error(`it is nested more than ${MAX_JSON_DEPTH} levels deep, or an alias is inside its own anchor`);
      if (!isObject(value))
        throw new Error(
          value === null ? "the file is empty" : "the file must be a map of keys, such as name and agents",
        );
    } catch (error) {
      const alias = /^Unresolved alias.*: (\S+)$/.exec(messageOf(error))?.[1];
      this.addAt(Math.max(alias ? this.text.indexOf(`*${alias}`) : 0, 0), messageOf(error));
      this.throwProblems();
    }
    this.value = JSON.parse(JSON.stringify(value));
  }

  /** A scalar as it was typed: `1.10` and `007` are text to their author. */
  typed(path: Path): string | undefined {
    const { node, exact } = this.find(path);
    return exact && isScalar(node) ? node.source : undefined;
  }

  /** Notes a problem with the value at `path`, or with its key. One mistake is reported once. */
  add(path: Path, message: string, at: "value" | "key" = "value"): void {
    const name = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
    if (this.faultyPaths.includes(name)) return;
    this.faultyPaths.push(name);
    const { node, key } = this.find(path);
    const place = at === "key" || !isScalar(node) ? (key ?? node) : node;
    this.addAt(place?.range?.[0] ?? 0, name ? `${name.slice(1)}: ${message}` : message);
  }

  /** Notes a problem at a line and column of the text that `path` holds. */
  addInside(path: Path, line: number, column: number, message: string): void {
    const { node } = this.find(path);
    if (!isScalar(node) || node.type !== "BLOCK_LITERAL" || !node.range) {
      this.add(path, `${message} (at ${line}:${column} of it)`);
      return;
    }
    const indent = /\n( *)\S/.exec(this.text.slice(node.range[0]))?.[1]?.length ?? 0;
    this.addElsewhere({
      file: this.file,
      line: this.lines.linePos(node.range[0]).line + line,
      column: column + indent,
      message,
    });
  }

  addElsewhere(problem: Problem): void {
    this.problems.push(problem);
  }

  throwProblems(): void {
    if (this.problems.length === 0) return;
    const rank = ({ file }: Problem): number => Number(file !== this.file);
    const lines = this.problems
      .sort((a, b) => rank(a) - rank(b) || a.line - b.line || a.column - b.column)
      .map(({ file, line, column, message }) => `${file}:${line}:${column}: ${message}`);
    const unique = [...new Set(lines)];
    const more = unique.length > MAX_SHOWN_PROBLEMS ? [`and ${unique.length - MAX_SHOWN_PROBLEMS} more`] : [];
    throw new UserError([...unique.slice(0, MAX_SHOWN_PROBLEMS), ...more].join("\n"));
  }

  private addAt(offset: number, message: string): void {
    const { line, col } = this.lines.linePos(offset);
    this.problems.push({ file: this.file, line, column: col, message });
  }

  /** The node at `path`, or the nearest one above it. */
  private find(path: Path): { node?: Node; key?: Node; exact: boolean } {
    let found: { node?: Node; key?: Node } = { node: this.document.contents ?? undefined };
    for (const step of path) {
      const next = this.child(found.node, step);
      if (!next) return { ...found, exact: false };
      found = next;
    }
    return { ...found, exact: true };
  }

  private child(parent: unknown, step: PropertyKey): { node?: Node; key?: Node } | undefined {
    const resolved = (node: unknown): Node | undefined =>
      isAlias(node) ? node.resolve(this.document) : (node as Node | undefined);
    const node = resolved(parent);
    if (isSeq(node)) return node.items[Number(step)] ? { node: resolved(node.items[Number(step)]) } : undefined;
    if (!isMap(node)) return undefined;
    const pairFor = (name: string) => node.items.find(({ key }) => isScalar(key) && key.source === name);
    const own = pairFor(String(step));
    if (own) return { node: resolved(own.value), key: own.key as Node };
    const merged = resolved(pairFor("<<")?.value);
    return (isSeq(merged) ? merged.items : [merged]).map((source) => this.child(source, step)).find(Boolean);
  }
}
