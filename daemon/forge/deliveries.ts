// What can be told from the body of a forge's webhook.

import type { JsonObject } from "../../guest/support/index.js";
import { agentOf, type Definition } from "../compose/deployment.js";
import { valuesAt } from "../compose/event-paths.js";
import { agentsFor } from "../compose/repositories.js";
import { declaredNameOf } from "../compose/repository-names.js";
import { locate, repositoryKeyOf } from "./forges.js";
import { isMarked } from "./marks.js";

const REPOSITORY_PATHS = ["repository.html_url", "project.web_url"];
const COMMENT_PATHS = ["comment.body", "review.body", "review.content", "object_attributes.note"];

const textsAt = (body: JsonObject, paths: string[]): string[] =>
  paths.flatMap((path) => valuesAt(body, path)).filter((one) => typeof one === "string");

/** Returns the repository that a delivery is about, if that is on the forge of an agent's workspace and is another. */
export function otherRepositoryIn(body: JsonObject, definition: Definition, agent: string): string | undefined {
  const [own, [other]] = [agentOf(definition, agent).workspace?.url, textsAt(body, REPOSITORY_PATHS)];
  if (!own || !other || !URL.canParse(other) || locate(own).host !== locate(other).host) return undefined;
  if (/^https?:/i.test(own) && URL.canParse(own) && new URL(own).port !== new URL(other).port) return undefined;
  return repositoryKeyOf(own) === repositoryKeyOf(other) ? undefined : other;
}

/** Says whether a delivery is for another entry of an agent's `repositories`. If it is for none, the first one tells of that. */
export function isForAnother(body: JsonObject, definition: Definition, agent: string): boolean {
  const all = agentsFor(definition.spec, declaredNameOf(agent));
  if (all.length === 0) return false;
  const named = textsAt(body, REPOSITORY_PATHS).map(repositoryKeyOf);
  const meant = all.filter((one) => named.includes(repositoryKeyOf(String(agentOf(definition, one).workspace?.url))));
  return meant.length > 0
    ? !meant.includes(agent)
    : agent !== all[0] && Boolean(otherRepositoryIn(body, definition, agent));
}

/** Returns why a delivery must start no job of an agent. */
export function reasonToSkip(body: JsonObject, definition: Definition, agent: string): string | undefined {
  if (textsAt(body, COMMENT_PATHS).some(isMarked)) return "the event is about a comment that agent-compose wrote";
  const other = otherRepositoryIn(body, definition, agent);
  return other && `the event is about ${other}, and ${agent}'s workspace is another repository`;
}
