import { isUtf8 } from "node:buffer";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Source } from "../../guest/isolate/index.js";
import { isFile, isInside, MB, messageOf, readBody, readText } from "../../guest/support/index.js";
import type { TextSource } from "../compose/text-source.js";
import { accessTo, clone, type RemoteSource } from "./fetch-source.js";

const MAX_TEXT_BYTES = 4 * MB;
const TEXT_WAIT_MS = 30_000;

export async function download(
  source: RemoteSource,
  maxBytes: number,
  waitMs: number,
  stop?: AbortSignal,
): Promise<Uint8Array> {
  const signal = AbortSignal.any([AbortSignal.timeout(waitMs), ...(stop ? [stop] : [])]);
  const { url, authorization } = accessTo(source);
  const headers = authorization ? { authorization } : undefined;
  const response = await fetch(url, { headers, signal }).catch((error) => {
    throw new Error(`cannot fetch ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok || !response.body) throw new Error(`${url} answered ${response.status}`);
  const body = await readBody(response.body, maxBytes);
  if (!body) throw new Error(`${url} is larger than ${maxBytes / MB} MB`);
  return body;
}

/** A script or a schema from a server or a repository. It becomes part of the project, and so stays as it is until the next `up`. */
export async function fetchText(source: TextSource, projectDir: string): Promise<Source> {
  const { url } = accessTo(source);
  if (source.provider === "http") {
    const bytes = await download(source, MAX_TEXT_BYTES, TEXT_WAIT_MS);
    if (!isUtf8(bytes)) throw new Error(`${url} is not UTF-8 text`);
    return { file: url, text: new TextDecoder().decode(bytes) };
  }
  const dir = await realpath(await mkdtemp(join(tmpdir(), "agent-compose-source-")));
  try {
    await clone(source, projectDir, dir);
    const path = await realpath(join(dir, String(source.path))).catch(() => undefined);
    if (!path || !isInside(dir, path) || !isFile(path)) throw new Error(`${url} has no file ${source.path}`);
    return { file: `${url}#${source.path}`, text: readText(path, "the file", MAX_TEXT_BYTES) };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
