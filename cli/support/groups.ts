import type { Command } from "commander";

/** `rest` are the words after the one that chose it. */
export type AddCommands = (parent: Command, rest: string[]) => void | Promise<void>;

/** In the order of `--help`, each with the first words that need no other group. */
export type Groups = [words: string, load: () => Promise<AddCommands>][];

/** Loading them all takes longer than most commands do, so that is left to help, completion and mistakes. */
export async function addGroups(parent: Command, groups: Groups, [first, ...rest]: string[]): Promise<void> {
  const own = groups.filter(([words]) => first && words.split(" ").includes(first));
  for (const add of await Promise.all((own.length > 0 ? own : groups).map(([, load]) => load())))
    await add(parent, own.length > 0 ? rest : []);
}
