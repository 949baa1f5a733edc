// A private key is given as a path or as its text. From here on it is text, which only the daemon has.

import { createPrivateKey } from "node:crypto";
import { dirname, resolve } from "node:path";
import { isObject, type Json, messageOf, readText } from "../../guest/support/index.js";
import type { ComposeDocument, Path } from "./document.js";

const KEY_PATH = /^(workspaces\/[^/]+|agents\/[^/]+\/(workspace|publish))\/(signing_key|app\/private_key)$/;

/** A commit is made anew when an approval comes, and must come out the same. ECDSA signs differently each time. */
function checkSigningKey(text: string): void {
  const [, encoded] = /^-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)/.exec(text) ?? [];
  const head = Buffer.from(encoded ?? "", "base64").toString("latin1", 0, 80);
  if (!head.includes("none") || !/\0.ssh-(ed25519|rsa)/s.test(head))
    throw new Error('must be an Ed25519 or RSA private key with no passphrase, as from ssh-keygen -t ed25519 -N ""');
}

function checkAppKey(text: string): void {
  try {
    createPrivateKey(text);
  } catch {
    throw new Error("must be the App's private key, in the PEM file that GitHub gives");
  }
}

/** Puts each key's text into the document. Returns the files that it read, which no sandbox may get. */
export function readPrivateKeys(document: ComposeDocument): string[] {
  const files: string[] = [];
  const read = (given: string): string => {
    // A dotenv file may have `\n` for the end of a line.
    if (given.includes("-----BEGIN")) return given.replaceAll("\\n", "\n");
    files.push(resolve(dirname(document.file), given.replace(/^~(?=\/)/, process.env.HOME ?? "~")));
    return readText(String(files.at(-1)), "the key");
  };
  const visit = (holder: Json, path: Path): void => {
    for (const [key, value] of Object.entries(isObject(holder) && path.length < 5 ? holder : {})) {
      if (typeof value !== "string" || !KEY_PATH.test([...path, key].join("/"))) visit(value, [...path, key]);
      else
        try {
          const text = `${read(value).replaceAll("\r", "").trim()}\n`;
          (key === "signing_key" ? checkSigningKey : checkAppKey)(text);
          Reflect.set(holder as object, key, text);
        } catch (error) {
          document.add([...path, key], messageOf(error));
        }
    }
  };
  visit(document.value, []);
  return files;
}
