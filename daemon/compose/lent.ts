import * as z from "zod";
import { checkProviders, providers, redactEnv } from "./access.js";
import { prices } from "./budget.js";
import { ComposeDocument } from "./document.js";
import { interpolate } from "./interpolate.js";
import { reportIssues } from "./issues.js";

const lent = z.object({ providers: providers.optional(), prices: prices.optional(), redact_env: redactEnv.optional() });

/** What a compose file lends to a run on the host. The rest is not read, since it may need what only a deployment has. */
export function readLent(file: string): z.output<typeof lent> {
  const document = new ComposeDocument(file);
  for (const [key, value] of Object.entries(document.value))
    if (value === null || !Object.hasOwn(lent.shape, key)) delete document.value[key];
  interpolate(document, {});
  checkProviders(document);
  const { data = {}, error } = lent.safeParse(document.value);
  if (error) reportIssues(document, error);
  document.throwProblems();
  return data;
}
