/** Those by which git tells a hook where it is. They would send any git that we or an agent start to that repository. */
const OF_A_REPOSITORY =
  /^GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|GRAFT_FILE|SHALLOW_FILE|NO_REPLACE_OBJECTS|REPLACE_REF_BASE|CONFIG|CONFIG_PARAMETERS)$/;
/** People set these on purpose too, so they go only where a hook has set the others. */
const OF_A_COMMIT = /^GIT_(AUTHOR_(NAME|EMAIL|DATE)|EDITOR|REFLOG_ACTION)$/;

export function dropGitVariables(env: NodeJS.ProcessEnv): void {
  const names = Object.keys(env);
  const isHook = names.some((name) => OF_A_REPOSITORY.test(name));
  for (const name of names) if (OF_A_REPOSITORY.test(name) || (isHook && OF_A_COMMIT.test(name))) delete env[name];
}
