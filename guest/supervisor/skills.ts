import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** Tells the skills that the compose file gave from those that an agent added itself. */
const MARK = ".agent-compose";

/** Makes `~/.agents/skills` hold the agent's skills as they are now: the home may be older than they are. */
export function installSkills(source: string | undefined): void {
  const target = join(homedir(), ".agents", "skills");
  const namesIn = (dir: string | undefined): string[] => (dir && existsSync(dir) ? readdirSync(dir) : []);
  const installed = namesIn(target).filter((name) => existsSync(join(target, name, MARK)));
  for (const name of [...installed, ...namesIn(source)]) rmSync(join(target, name), { recursive: true, force: true });
  if (!source) return;
  mkdirSync(target, { recursive: true });
  cpSync(source, target, { recursive: true });
  for (const name of namesIn(source)) writeFileSync(join(target, name, MARK), "");
}
