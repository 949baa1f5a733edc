import { Argument, type Command } from "commander";
import { type GlobalOptions, onRun } from "../support/command.js";
import { print } from "../support/print.js";

// Each asks the program for the words that may come next, so none goes stale. With no answer, the shell offers files.
const SCRIPTS: Record<string, string> = {
  bash: `_agent_compose() {
  local IFS=$'\\n'
  COMPREPLY=($(agent-compose complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _agent_compose agent-compose`,
  zsh: `_agent_compose() {
  local -a found=(\${(f)"$(agent-compose complete -- "\${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _agent_compose agent-compose`,
  fish: `complete -c agent-compose -a '(agent-compose complete -- (commandline -opc)[2..] (commandline -ct | string collect -a))'`,
};

export function addCompletionCommands(program: Command): void {
  onRun(
    program
      .command("completion")
      .description("print the script that completes commands and options in a shell")
      .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS))),
    "completion bash >> ~/.bashrc",
    (_options: GlobalOptions, shell: string) => print(SCRIPTS[shell] ?? ""),
  );
  program.command("complete [words...]", { hidden: true }).action((words: string[]) => {
    const typed = words.at(-1) ?? "";
    const found = candidates(program, words.slice(0, -1), typed).filter((word) => word.startsWith(typed));
    if (found.length > 0) print(found.join("\n"));
  });
}

function candidates(program: Command, before: string[], typed: string): readonly string[] {
  let command = program;
  for (const word of before)
    command = command.commands.find((one) => [one.name(), ...one.aliases()].includes(word)) ?? command;
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const last = before.at(-1);
  const open = last && options.find(({ long, short, required }) => required && (long === last || short === last));
  if (open) return open.argChoices ?? [];
  if (typed.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  const choices = command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices);
  return [...help.visibleCommands(command).map((one) => one.name()), ...choices];
}
