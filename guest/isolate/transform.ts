import type { AnyNode, Program } from "acorn";
import { ancestor } from "acorn-walk";
import MagicString from "magic-string";
import type { Source } from "./source.js";

/** Code for QuickJS, with the way back to the user's own text. Every line stays where it was. */
export interface Compiled {
  file: string;
  code: string;
  /** The user's column for one that QuickJS reports. Both count from 1. */
  columnOf(line: number, column: number): number;
}

export function editable(source: Source): MagicString {
  const edits = new MagicString(source.text);
  if (source.text.startsWith("#!")) edits.overwrite(0, 2, "//");
  return edits;
}

/** Takes a range out, leaving its line breaks. */
export function blank(edits: MagicString, start: number, end: number): void {
  edits.overwrite(start, end, `;${edits.original.slice(start, end).replace(/[^\n]/g, "")}`);
}

/** Puts `start` in the place of the words `export default`, so that what follows is an expression. */
export function rewriteDefault(edits: MagicString, node: AnyNode, start: string): void {
  const [words = "export"] = /^export[\s\S]*?default/.exec(edits.original.slice(node.start, node.end)) ?? [];
  edits.overwrite(node.start, node.start + words.length, `;${start} ${words.replace(/[^\n]/g, "")}`);
  edits.appendLeft(node.end, ";");
}

/**
 * QuickJS has no async context, so each place where a function can be suspended is made to put its scope back.
 * `kernel` is the name under which the code finds `suspend`, `resume`, `scope` and `restore`.
 */
export function keepScopes(edits: MagicString, program: Program, kernel: string): void {
  // The walk visits children first, so each wrapper goes outside those that are already there.
  const wrap = (node: AnyNode, before: string, after: string): void => {
    edits.prependRight(node.start, before).appendLeft(node.end, after);
  };
  ancestor(program, {
    AwaitExpression(node) {
      edits.appendLeft(node.start + "await".length, ` ${kernel}.suspend(`).appendLeft(node.end, ")");
      wrap(node, `${kernel}.resume(`, ")");
    },
    YieldExpression(node, _state, ancestors) {
      const owner = ancestors.findLast((parent) => "generator" in parent);
      if (owner && "async" in owner && owner.async) wrap(node, `${kernel}.restore(${kernel}.scope(), `, ")");
    },
    ForOfStatement(node, _state, ancestors) {
      if (!node.await) return;
      // Labels must stay on the loop itself, or `continue label` would not parse.
      const outer =
        ancestors[ancestors.findLastIndex((up) => up !== node && up.type !== "LabeledStatement") + 1] ?? node;
      const restore = `${kernel}.restore(${kernel}Scope);`;
      wrap(node.body, `{${restore}`, "}");
      wrap(outer, `{const ${kernel}Scope = ${kernel}.scope(); try {`, `} finally {${restore}}}`);
    },
  });
}

export function compile({ file, ownColumn }: Source, edits: MagicString): Compiled {
  const code = edits.toString();
  let mappings: number[][][] | undefined;
  let lines: string[] | undefined;
  return {
    file,
    code,
    columnOf(line, byteColumn) {
      mappings ??= edits.generateDecodedMap({ hires: true }).mappings;
      lines ??= code.split("\n");
      // QuickJS counts columns in bytes of UTF-8.
      const before = Buffer.from(lines[line - 1] ?? "").subarray(0, byteColumn - 1);
      const column = before.toString().length;
      const segments = mappings[line - 1] ?? [];
      const segment = segments.find(([generated = 0]) => generated >= column) ?? segments.at(-1);
      const inSource = (segment?.[3] ?? 0) + 1;
      return ownColumn?.(line, inSource) ?? inSource;
    },
  };
}

export interface Frame {
  name: string;
  file: string;
  line: number;
  column: number;
}

/** The frames of a QuickJS stack that lie in the user's own files, innermost first. */
export function userFrames(stack: string, scripts: Iterable<Compiled>, limit: number = 10): Frame[] {
  const byFile = new Map([...scripts].map((script) => [script.file, script]));
  const frames: Frame[] = [];
  for (const [, name = "", file = "", line, column] of stack.matchAll(/^\s*at (?:(.*?) \()?(.+):(\d+):(\d+)\)?$/gm)) {
    const script = byFile.get(file);
    if (script) frames.push({ name, file, line: Number(line), column: script.columnOf(Number(line), Number(column)) });
    if (frames.length === limit) break;
  }
  return frames;
}

export function placeOf({ file, line, column }: Frame): string {
  return `${file}:${line}:${column}`;
}
