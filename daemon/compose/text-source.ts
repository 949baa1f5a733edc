// Where a scheduler script or a schema is read from, if it is not written in place.

import type * as z from "zod";
import { isObject, type Json } from "../../guest/support/index.js";
import { filled, keysByKind, section, text, word } from "./fields.js";

const PROVIDERS = ["file", "http", "git"] as const;
const LOGIN = ["username", "password", "token"];

export const textSource = section(
  {
    provider: word(...PROVIDERS),
    path: filled.optional(),
    url: filled.optional(),
    ref: filled.regex(/^[^-\s]\S*$/, "must be a branch, a tag or a commit").optional(),
    username: text.optional(),
    password: text.optional(),
    token: text.optional(),
  },
  {
    rules: [
      ...keysByKind("provider", {
        file: { needs: ["path"], refuses: ["url", "ref", ...LOGIN] },
        http: { needs: ["url"], refuses: ["path", "ref"] },
        git: { needs: ["url", "path"], refuses: [] },
      }),
      {
        holds: ({ provider, url }) =>
          provider !== "http" || (/^https?:\/\//i.test(String(url)) && URL.canParse(String(url))),
        message: "must be an http or https URL",
        at: "url",
      },
    ],
  },
);

export type TextSource = z.output<typeof textSource>;

/** Any other `provider` in a schema is a keyword of the schema's own. */
export function isSource(value: Json | undefined): boolean {
  return isObject(value) && PROVIDERS.some((provider) => provider === String(value.provider).trim().toLowerCase());
}
