/** Returns the name that the compose file has for an agent. */
export const declaredNameOf = (agent: string): string => agent.replace(/@.*/, "");

/** Returns the steps of a repository's path. Those of a folder on this machine say nothing but for the last. */
export function stepsOf(url: string): string[] {
  const path = url.replace(/^(\w+:\/\/[^/]*|[^/]*:)/, "").replace(/(\.git)?\/*$/i, "");
  return path
    .toLowerCase()
    .split("/")
    .filter(Boolean)
    .slice(url.includes(":") ? 0 : -1);
}

/** It is the same whatever else the list has, so that adding a repository renames no other. */
export const repositoryNameOf = ({ name, url }: { name?: string; url: string }): string =>
  name ??
  stepsOf(url)
    .join(".")
    .replace(/[^\w.-]/g, "-");
