import { originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import { transform } from "sucrase";
import { type Source, SourceError } from "./source.js";

export function stripTypes(source: Source): Source {
  const { file } = source;
  try {
    const { code, sourceMap } = transform(source.text, {
      transforms: ["typescript"],
      disableESTransforms: true,
      filePath: file,
      sourceMapOptions: { compiledFilename: file },
    });
    const map = new TraceMap(JSON.stringify(sourceMap));
    const ownColumn = (line: number, column: number): number =>
      (originalPositionFor(map, { line, column: column - 1 }).column ?? 0) + 1;
    return { file, text: code, ownColumn };
  } catch (error) {
    const { pos, message } = error as SyntaxError & { pos?: number };
    throw SourceError.at(
      source,
      pos ?? 0,
      message.replace(`Error transforming ${file}: `, "").replace(/ \(\d+:\d+\)$/, ""),
    );
  }
}
