import { createHash } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { mkdir, readdir, readFile, rename, utimes, writeFile } from "node:fs/promises";
import { dirname, join, posix, resolve } from "node:path";
import { isInside, MB, messageOf, UserError } from "../../guest/support/index.js";
import type { SkillSpec } from "../compose/equipment.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { newId } from "../support/ids.js";
import { clone } from "../workspaces/fetch-source.js";
import { download } from "../workspaces/fetch-text.js";
import { extractZip } from "../workspaces/zip.js";

const MAX_BYTES = 100 * MB;
const MAX_FILES = 20_000;
const FETCH_WAIT_MS = 120_000;

/** A skill's files, by their path in it. */
type Files = Map<string, { data: Uint8Array; executable: boolean }>;

/** Fetches an agent's skills into one folder in the home, and returns its name, which follows from their content. */
export async function fetchSkills(home: Home, projectDir: string, agent: string, skills: SkillSpec[]): Promise<string> {
  const scratch = join(home.skills, `${newId()}.partial`);
  const hash = createHash("sha256");
  try {
    for (const skill of skills) {
      const files = await filesOf(skill, projectDir, join(scratch, "clones", skill.name)).catch((error) => {
        throw new UserError(`${agent}'s skill ${skill.name}: ${messageOf(error)}`);
      });
      for (const [name, { data, executable }] of [...files].sort(([a], [b]) => (a < b ? -1 : 1))) {
        const path = join(scratch, "skills", skill.name, name);
        hash.update(JSON.stringify([skill.name, name, executable, data.length])).update(data);
        await mkdir(dirname(path), { recursive: true });
        await writeFile(path, data, { mode: executable ? 0o755 : 0o644 });
      }
    }
    const name = hash.digest("hex").slice(0, 24);
    const dir = join(home.skills, name);
    if (!existsSync(dir)) await rename(join(scratch, "skills"), dir);
    await utimes(dir, new Date(), new Date()); // Keeps it from being swept before `up` has stored the project.
    return name;
  } finally {
    await removeFolder(scratch);
  }
}

async function filesOf(skill: SkillSpec, projectDir: string, scratch: string): Promise<Files> {
  const { provider, path = "." } = skill;
  let files: Files;
  if (provider === "git") {
    await clone(skill, projectDir, scratch);
    const dir = realpathSync(resolve(scratch, path));
    if (!isInside(realpathSync(scratch), dir)) throw new Error(`${path} is outside the repository`);
    files = await readFolder(dir);
  } else if (provider === "http") {
    files = below(await unzip(await download(skill, MAX_BYTES, FETCH_WAIT_MS), scratch), path);
  } else {
    const source = resolve(projectDir, path);
    if (!existsSync(source)) throw new Error(`${source} does not exist`);
    files = statSync(source).isDirectory()
      ? await readFolder(source)
      : below(await unzip(await readFile(source), scratch), ".");
  }
  if (!files.has("SKILL.md")) throw new Error("it has no SKILL.md");
  return files;
}

/** Returns a function to tell each file's size to, which throws once there is too much. */
function limiter(): (size: number) => true {
  let [count, bytes] = [0, 0];
  return (size) => {
    bytes += size;
    if (++count > MAX_FILES || bytes > MAX_BYTES)
      throw new Error(`it has more than ${MAX_FILES} files or ${MAX_BYTES / MB} MB`);
    return true;
  };
}

async function readFolder(root: string): Promise<Files> {
  const files: Files = new Map();
  const count = limiter();
  const walk = async (folder: string): Promise<void> => {
    for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
      const name = posix.join(folder, entry.name);
      if (entry.name === ".git") continue;
      if (entry.isDirectory()) await walk(name);
      else {
        const path = realpathSync(join(root, name));
        const stats = statSync(path);
        if (!isInside(realpathSync(root), path) || !stats.isFile())
          throw new Error(`${name} is not a plain file of the skill`);
        count(stats.size);
        files.set(name, { data: await readFile(path), executable: (stats.mode & 0o100) !== 0 });
      }
    }
  };
  await walk("");
  return files;
}

async function unzip(zip: Uint8Array, scratch: string): Promise<Files> {
  await extractZip(zip, scratch, { files: MAX_FILES, bytes: MAX_BYTES });
  const files = await readFolder(scratch);
  // A zip from Windows has no modes, so a script is known by its first line.
  for (const file of files.values()) file.executable ||= Buffer.from(file.data.subarray(0, 2)).toString() === "#!";
  return files;
}

/** Returns the part of a zip under `path`. Many zips wrap all that they hold in one folder. */
function below(files: Files, path: string): Files {
  const wrappers = new Set([...files.keys()].map((name) => name.split("/")[0] ?? ""));
  const roots = [".", ...(wrappers.size === 1 ? wrappers : [])].map((wrapper) => posix.join(wrapper, path));
  const root = roots.find((one) => files.has(posix.join(one, "SKILL.md"))) ?? path;
  const own = [...files].filter(([name]) => isInside(root, name));
  return new Map(own.map(([name, file]) => [posix.relative(root, name), file]));
}
