import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { makeProgram } from "../cli/program.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { CLI, META, ROOT, world } from "./rigs/world.js";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));
const textOf = (page) => readFileSync(join(ROOT, page), "utf8");
const BLOCKS = PAGES.flatMap((page) =>
  [...textOf(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, code], index) => ({
    name: `${page} ${index + 1}`,
    page,
    language,
    code,
  })),
);
const blocksIn = (...languages) => BLOCKS.filter(({ language }) => languages.includes(language));

/** A project with what the examples refer to, and with the command on its PATH. */
function reader(files = {}) {
  const w = world(
    {
      "review.js": `${META}return agent("Review it.");`,
      "skills/release/SKILL.md": "---\nname: release\ndescription: Makes a release\n---\n",
      "tools/docs.mjs": "",
      ...files,
    },
    {
      HOOK_TOKEN: "a-made-up-token-0123",
      GITHUB_SECRET: "a-made-up-secret-0123",
      DB_URL: "made-up",
      FORGE_TOKEN: "made-up",
    },
  );
  const modules = join(w.base, "node_modules");
  mkdirSync(join(modules, ".bin"), { recursive: true });
  symlinkSync(ROOT, join(modules, "agent-compose"));
  symlinkSync(join(ROOT, "node_modules/@google"), join(modules, "@google"));
  symlinkSync(CLI, join(modules, ".bin/agent-compose"));
  w.env.PATH = `${join(modules, ".bin")}:${w.env.PATH}`;
  return w;
}

test("the README's first command prints the lines that the README shows", async () => {
  const w = reader();
  shellOf(w)(COMMIT);
  const at = BLOCKS.findIndex(({ code }) => code.startsWith("agent-compose "));
  const [command, shown] = BLOCKS.slice(at);
  const done = await w.exec("bash", ["-ec", command.code]);
  expect(done.exitCode, done.stderr).toBe(0);
  const printed = `${done.stderr}\n${done.stdout}`.split("\n");
  expect(printed).toEqual(expect.arrayContaining(shown.code.split("\n").filter((line) => line !== "...")));
});

test("the steps that start a new project work, on the driver that needs no Docker", async () => {
  const w = reader();
  const { code } = blocksIn("sh").find((block) => block.code.includes("agent-compose init"));
  const steps = code.replace(/^agent-compose up\b/m, "$& --driver local");
  const done = await w.exec("bash", ["-ec", steps]);
  expect(done.exitCode, done.stderr).toBe(0);
  expect(done.stdout).toContain("Status: succeeded");
});

const isOfTesting = ({ page }) => page === "docs/testing.md";

test("the answers and the test in docs/testing.md work", async () => {
  const [answers, tests] = blocksIn("yaml").filter(isOfTesting);
  const w = reader({
    "answers.yml": answers.code,
    "fix.test.yml": tests.code,
    "fix.js": `${META}const { bugs } = await agent("x", { label: "review a.js", schema: { type: "object" } });
      return { bugs, summary: await agent("y", { label: "summary" }).catch(() => null) };`,
  });
  expect((await w.json(["workflow", "run", "fix.js", "--answers", "answers.yml"])).result.bugs).toEqual(["off by one"]);
  await w.ok(["workflow", "test"]);
});

// These pages have tests of their own.
const isTried = ({ page }) => ["docs/testing.md", "docs/tutorial.md", "docs/ci.md", "docs/team.md"].includes(page);

test.each(blocksIn("yaml").filter((block) => !isTried(block)))(
  "the compose file in $name is valid",
  async ({ code }) => {
    const w = reader({ "agent-compose.yml": /^agents:/m.test(code) ? code : `${code}agents: {}` });
    expect(await w.cli(["config", "--quiet"])).toMatchObject({ exitCode: 0 });
  },
);

test.each(blocksIn("js", "ts"))("the code in $name runs", async ({ code }) => {
  const w = reader();
  if (/^import .* from "agent-compose/m.test(code)) {
    w.write({ "example.mjs": code });
    await w.exec(process.execPath, ["example.mjs"]).then(({ exitCode, stderr }) => expect(exitCode, stderr).toBe(0));
  } else if (code.includes("defineTool(")) {
    w.write({ ".agent-compose/tools/example.ts": code });
    expect((await w.run('return tool({ definition: "count-lines", args: "a\\nb" });')).result).toBe(2);
  } else if (code.includes("function main(")) {
    w.write({ "agent-compose.yml": JSON.stringify({ agents: { a: { scheduler: { script: code } } } }) });
    await w.ok(["up", "--driver", "local"]);
    const job = await w.json(["scheduler", "invoke", "a", "--mock", "--payload", '{"dir": "."}']);
    expect(job.result_json).toContain("[mock]");
  } else {
    w.write({ "example.js": /^export /m.test(code) ? code : META + code });
    shellOf(w)(COMMIT);
    expect(await w.json(["workflow", "run", "example.js", "--mock", "--allow-shell"])).toMatchObject({
      status: "completed",
      failedCount: 0,
    });
  }
});

const commandsOf = (command) => [
  command,
  ...command
    .createHelp()
    .visibleCommands(command)
    .filter((one) => one.name() !== "help")
    .flatMap(commandsOf),
];

/** Has the command line read `line`, as bash would split it, and do nothing. */
async function understands(line) {
  const script = `set -f; printf '%s\\0' ${line.replace(/ (#|\||>|<|&&).*/, "").replace(/\$\(.*?\)/g, "x")}`;
  const words = execaSync("bash", ["-c", script]).stdout.split("\0").slice(1, -1);
  const program = await makeProgram();
  let reached = false;
  for (const command of commandsOf(program).slice(1)) {
    command.configureOutput({ writeErr() {} }).action(() => {
      reached = true;
    });
  }
  await expect(program.parseAsync(words, { from: "user" }), line).resolves.toBeDefined();
  expect(reached, line).toBe(true);
}

test("each command that the docs show is one that the command line takes", async () => {
  const lines = blocksIn("sh").flatMap(({ code }) => code.replaceAll("\\\n", "").match(/^agent-compose .*/gm) ?? []);
  expect(lines.length).toBeGreaterThan(10);
  for (const line of lines) await understands(line);
});

test("each command's help has an example that the command line takes", async () => {
  for (const command of commandsOf(await makeProgram()).filter(({ commands }) => commands.length === 0)) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const [, example] = /^Examples?:\n +(agent-compose .*)/m.exec(help) ?? [];
    expect(example, command.name()).toBeDefined();
    await understands(example);
  }
});

test("bash completes commands, options and their values", async () => {
  const w = reader();
  const offered = async (...words) => {
    const script =
      'eval "$(agent-compose completion bash)"; COMP_WORDS=(x "$@"); COMP_CWORD=$#; _agent_compose; echo "${COMPREPLY[@]}"';
    return (await w.exec("bash", ["-c", script, "bash", ...words])).stdout;
  };
  expect(await offered("work")).toBe("workflow worker");
  expect(await offered("workflow", "run", "a.js", "--allow-s")).toBe("--allow-shell");
  expect(await offered("workflow", "run", "--executor", "")).toBe("local temporal");
  expect(await offered("workflow", "run", "")).toBe("");
});

test("each link in the docs leads to a file, and to a heading that it has", () => {
  for (const page of PAGES) {
    for (const [link, path, anchor] of textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      expect(existsSync(join(ROOT, target)), `${page}: ${link}`).toBe(true);
      if (!anchor) continue;
      const slugs = textOf(target)
        .match(/(?<=^#+ ).*/gm)
        .map((title) =>
          title
            .toLowerCase()
            .replace(/[^\w -]/g, "")
            .replaceAll(" ", "-"),
        );
      expect(slugs, `${page}: ${link}`).toContain(anchor);
    }
  }
});
