import { isObject, type JsonObject } from "../../guest/support/index.js";
import { checkProviders } from "./access.js";
import { ComposeDocument } from "./document.js";
import { nameFromFolder } from "./find.js";
import { type Environment, envFilesOf, environmentFor, interpolate } from "./interpolate.js";
import { reportIssues } from "./issues.js";
import { resolvePolicies } from "./policies.js";
import { readPrivateKeys } from "./private-keys.js";
import { type Readers, resolveReferences } from "./references.js";
import { type ComposeSpec, composeSchema, type Project } from "./schema.js";
import { resolveSelections } from "./selections.js";
import { fillNamedVariables } from "./services.js";

/** A build with no name gets `<project>-<agent>`, as in Docker Compose. */
function nameBuilds({ name: project, agents }: JsonObject): void {
  for (const [name, agent] of Object.entries(isObject(agents) ? agents : {})) {
    if (!isObject(agent) || !agent.build || agent.image) continue;
    const tags = isObject(agent.build) && agent.build.tags;
    if (!Array.isArray(tags) || tags.length === 0)
      agent.image = `${`${project}-${name}`.replace(/[_-]+/g, "-").replace(/-$/, "")}:latest`;
  }
}

/** Reads a compose file and all that it refers to. It throws once, with every problem and its place. */
export async function readProject(
  file: string,
  readers: Readers,
): Promise<{ project: Project; env: Environment; isUnnamed?: boolean }> {
  const document = new ComposeDocument(file);
  const env = environmentFor(document);
  interpolate(document, env);
  fillNamedVariables(document, env);
  const isUnnamed = document.value.name == null;
  document.value.name ??= nameFromFolder(file);
  if (document.value.name === "")
    document.add(["name"], "is needed, since the folder's name has no Latin letter or digit to make one from");
  checkProviders(document);
  const keyFiles = readPrivateKeys(document);
  const files = await resolveReferences(document, readers);
  nameBuilds(document.value);
  resolveSelections(document);
  resolvePolicies(document);
  const parsed = composeSchema.safeParse(document.value);
  if (parsed.error) reportIssues(document, parsed.error);
  document.throwProblems();
  return {
    project: { file, spec: parsed.data as ComposeSpec, files, envFiles: [...envFilesOf(document), ...keyFiles] },
    env,
    isUnnamed,
  };
}
