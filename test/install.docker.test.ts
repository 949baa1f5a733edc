import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, onTestFinished } from "vitest";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { META, ROOT } from "./rigs/world.js";

// These need a package registry.
const USER = { uid: 4243, gid: 4243 };

const CONSUMER = `const run = await workflowFile<{ topic: string }>("demo/workflows/hello.js", { mock: true, args: { topic: "kites" } });
  // @ts-expect-error
  run.result.misspelt;
  console.log(run.result.topic, run.agentCount > 2);`;

// One for both tests, so that the second downloads only what the first has not.
const cache = mkdtempSync(join(tmpdir(), "ac-npm-"));
afterAll(() => rmSync(cache, { recursive: true, force: true }));

/** An empty folder of an ordinary user, and beside it the package's sources, as git has them. */
async function newcomer() {
  const w = dockerWorld();
  const source = join(w.base, "source");
  const { stdout } = await execa("git", ["ls-files", "-z"], { cwd: ROOT });
  for (const name of stdout.split("\0").filter((one) => one && existsSync(join(ROOT, one))))
    cpSync(join(ROOT, name), join(source, name));

  // In the place of the built module that better-sqlite3 would download from its makers.
  const sqlite = join(ROOT, "node_modules/better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(sqlite, "package.json"), "utf8"));
  const prebuilt = `better-sqlite3-v${version}-node-v${process.versions.modules}-linux-${process.arch}.tar.gz`;
  await execa("tar", ["-czf", join(w.base, prebuilt), "build/Release/better_sqlite3.node"], { cwd: sqlite });
  const network = Object.entries(process.env).filter(([name]) => /proxy|_ca_|ssl_cert/i.test(name));
  const env = {
    ...Object.fromEntries(network),
    npm_config_registry: (await execa("npm", ["config", "get", "registry"])).stdout,
    npm_config_cache: cache,
    npm_config_prefer_offline: "true",
    npm_config_better_sqlite3_local_prebuilds: w.base,
  };

  const must = async (program, args, cwd = w.dir) => {
    const done = await w.exec(program, args, { ...USER, cwd, env });
    expect(done.exitCode, `${program} ${args.join(" ")}\n${done.stdout}\n${done.stderr}`).toBe(0);
    return done.stdout;
  };
  const install = (what) => must("npm", ["install", "--no-audit", "--no-fund", what, `better-sqlite3@${version}`]);
  const handOver = () => execa("chown", ["-R", `${USER.uid}:${USER.gid}`, w.base, cache]);
  return { ...w, source, must, install, handOver, bin: join(w.dir, "node_modules/.bin/agent-compose") };
}

async function firstSteps({ must, bin, dir, exec }) {
  const demo = join(dir, "demo");
  onTestFinished(() => exec(bin, ["daemon", "stop"], USER));
  await must(bin, ["init", "demo"]);
  for (const driver of ["docker", "local"]) {
    const invoke = async (payload) => {
      const args = ["scheduler", "invoke", "assistant", "--mock", "--json", "--payload", JSON.stringify(payload)];
      return JSON.parse(await must(bin, args, demo)).runs[0];
    };
    const { warnings } = JSON.parse(await must(bin, ["up", "--driver", driver, "--json"], demo));
    expect(warnings.join().includes("local driver")).toBe(driver === "local");
    const first = await invoke({ topic: driver });
    expect(first).toMatchObject({ status: "completed", cached_count: 0 });
    expect(await invoke({ resumeRunId: first.run_id })).toMatchObject({ cached_count: first.agent_count });
    await must(bin, ["down"], demo);
  }
}

dockerTest("the packed tarball holds all that runs and no test, and works for an ordinary user", async () => {
  const w = await newcomer();
  cpSync(join(ROOT, "dist"), join(w.source, "dist"), { recursive: true });
  await execa("npm", ["pkg", "delete", "scripts.prepare"], { cwd: w.source }); // It is built already.
  const [{ filename, files }] = JSON.parse((await execa("npm", ["pack", "--json"], { cwd: w.source })).stdout);
  const paths = files.map(({ path }) => path);
  for (const part of [/^dist\/guest\/supervisor/, /^Dockerfile$/, /bug-sweep\./, /^types\/workflow/])
    expect(paths).toContainEqual(expect.stringMatching(part));
  expect(paths.filter((path) => /(^|\/)(test|bench)\/|\.test\./.test(path))).toEqual([]);
  w.write({
    "esm.mts": `import { workflowFile } from "agent-compose";\n${CONSUMER}`,
    "cjs.cts": `import { workflowFile } from "agent-compose";\nvoid (async () => {\n${CONSUMER}\n})();`,
    "flow.js": `${META}return agent("x");`,
  });
  await w.handOver();
  await w.install(join(w.source, filename));
  await firstSteps(w);

  const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", ...types];
  expect(await w.exec(join(ROOT, "node_modules/.bin/tsc"), [...flags, "esm.mts", "cjs.cts"])).toMatchObject({
    stdout: "",
  });
  for (const file of ["esm.mjs", "cjs.cjs"]) expect(await w.must(process.execPath, [file])).toBe("kites true");

  const installed = readdirSync(join(w.dir, "node_modules"));
  const { components } = JSON.parse(
    readFileSync(join(w.dir, "node_modules/agent-compose/dist/bundled.cdx.json"), "utf8"),
  );
  for (const name of ["zod", "ink", "hono"]) {
    expect(components.map((one) => one.name)).toContain(name);
    expect(installed).not.toContain(name);
  }
  expect(installed).not.toContain("@temporalio");
  for (const args of [["worker"], ["workflow", "run", "flow.js", "--executor", "temporal"]])
    expect((await w.exec(w.bin, args, USER)).stderr).toMatch(/^error: .*npm install @temporalio\/client/m);
  const adk = await w.exec(process.execPath, ["--input-type=module", "-e", 'import "agent-compose/adk"'], USER);
  expect(adk.stderr).toContain("npm install @google/adk");
});

dockerTest("it installs from a git URL, and works for an ordinary user", { timeout: 600_000 }, async () => {
  const w = await newcomer();
  await w.handOver();
  const author = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "All"]])
    await w.must("git", [...author, ...args], w.source);
  await w.install(`git+file://${w.source}`);
  await firstSteps(w);
});
