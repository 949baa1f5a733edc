import { getLineInfo, type Node, type Options, type Program, parse } from "acorn";
import { UserError } from "../support/errors.js";

export interface Source {
  /** What errors call it. */
  file: string;
  text: string;
  /** Set when `text` was made from the user's own: their column for one of its. Lines are the same. */
  ownColumn?(line: number, column: number): number;
}

/** A mistake at a place in a script. Lines and columns count from 1. */
export class SourceError extends UserError {
  override readonly name: string = "SyntaxError";

  constructor(
    readonly file: string,
    readonly line: number,
    readonly column: number,
    readonly reason: string,
  ) {
    super(`${file}:${line}:${column}: ${reason}`);
  }

  static at(source: Source, place: Node | number, reason: string): SourceError {
    const { line, column } = getLineInfo(source.text, typeof place === "number" ? place : place.start);
    return new SourceError(source.file, line, source.ownColumn?.(line, column + 1) ?? column + 1, reason);
  }
}

export function parseSource(source: Source, sourceType: Options["sourceType"]): Program {
  try {
    return parse(source.text, {
      ecmaVersion: 2025,
      sourceType,
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: sourceType === "script",
      allowReturnOutsideFunction: sourceType === "module",
    });
  } catch (error) {
    const { pos, message } = error as SyntaxError & { pos?: number };
    throw SourceError.at(source, pos ?? 0, message.replace(/ \(\d+:\d+\)$/, ""));
  }
}
