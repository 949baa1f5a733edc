import { join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../../test/rigs/engine.js";
import { DUMP } from "../../test/rigs/random-work.js";
import { fetchFolderSource } from "./folder-source.js";
import { fetchGitSource } from "./git-source.js";
import { Mirror } from "./mirror.js";
import { WorkspaceFiles } from "./workspace-files.js";

const START = "mkdir app next; echo old > app/x; echo new > next/x; echo one > a.txt; echo x > $'caf\\xe9'";

async function workspaceOf({ base, dir, sh }, provider = "git") {
  const mirror = new Mirror(join(base, "mirror"));
  sh("mkdir -p ../set-up/gen/empty; echo made > ../set-up/gen/client.js");
  const fetched = await (provider === "git"
    ? fetchGitSource(mirror, { url: dir }, base, undefined)
    : fetchFolderSource(
        mirror,
        { path: join(base, "set-up") },
        { file: join(dir, "agent-compose.yml"), envFiles: [] },
        {},
      ));
  const files = new WorkspaceFiles(
    join(base, "sandbox"),
    () => mirror,
    () => join(base, "set-up"),
  );
  await files.make({ ...fetched, target: "." });
  return { files, inside: (script) => sh(script, files.workspace) };
}

test.each([
  "rm -r app; mv next app",
  "touch -r a.txt ../time; echo two > a.txt; touch -r ../time a.txt",
  "rm app/x",
  "chmod 700 app; chmod 600 a.txt",
  "rm -r gen/empty app; ln -s next app",
  "mv a.txt b.txt; mkdir a.txt",
])("stopping twice changes nothing, after: %s", async (edit) => {
  const { files, inside } = await workspaceOf(repository(START));
  const before = inside(`${edit}; ${DUMP}; git status --short`);
  for (const _time of [1, 2]) await files.shrink().then(() => files.grow());
  expect(inside(`${DUMP}; git status --short`)).toBe(before);
});

test("a stopped workspace keeps only what differs, also the second time", async () => {
  const { files, inside } = await workspaceOf(repository(START));
  inside("echo two > a.txt");
  await files
    .shrink()
    .then(() => files.grow())
    .then(() => files.shrink());
  expect(inside("find . -name .git -prune -o -type f -print")).toBe("./a.txt");
});

test("a new file beside one of set-up's is the agent's", async () => {
  expect((await workspaceOf(repository())).inside("touch gen/index.js; git status --short -uall")).toBe(
    "?? gen/index.js",
  );
});

test.each(["git", "file"])("a %s source may use SHA-256", async (provider) => {
  const made = repository("git init -q -b main --object-format=sha256; echo one > a.txt");
  expect((await workspaceOf(made, provider)).inside("git rev-parse HEAD")).toBe(made.sh("git rev-parse HEAD"));
});

test("a folder that is a partial clone is copied at its present commit", async () => {
  const made = repository();
  made.sh(`echo two > a.txt; git commit -qam two; git config uploadpack.allowFilter true; cd ..; mv repository source
    git clone -q --filter=blob:none "file://$PWD/source" repository`);
  expect((await workspaceOf(made, "file")).inside("cat a.txt; git log --format=%s")).toBe("two\ntwo");
});

test("the project's keys stay out, and that is no change, although git tracks them", async () => {
  const { inside } = await workspaceOf(repository("echo KEY=made-up > .env; echo one > a.txt"), "file");
  expect(inside("ls -A; git status --short")).toBe(".git\na.txt\ngen");
});
