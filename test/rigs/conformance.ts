import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { refusal } from "./model-server.js";
import { programTest, programWorld } from "./programs.js";
import { eventually, processesMentioning, ROOT } from "./world.js";

const AT_ONCE = { "retry-after": "0", "retry-after-ms": "1" };
const QUOTA = {
  openai: {
    status: 429,
    headers: AT_ONCE,
    body: {
      error: { type: "insufficient_quota", code: "insufficient_quota", message: "You exceeded your current quota" },
    },
  },
  anthropic: refusal(400, "Your credit balance is too low to access the Anthropic API."),
  gemini: refusal(429, "You have exhausted your daily quota on this model."),
};
// Gemini prints the message alone, and not the status.
const NO_MODEL = { gemini: "models/gemini-2.5-pro is not found for API version v1beta" };
const MODEL_OF = { responses: "gpt-5.4", anthropic: "claude-sonnet-4-5", gemini: "gemini-2.5-pro" };
const LOOSE = { type: "object", properties: { a: { type: "string" }, b: { type: "number" } }, required: ["a"] };

/** The tokens of each request that was read to its end. */
const counted = (run) =>
  run
    .ofType("call_usage")
    .flatMap(({ usage }) =>
      usage.estimated || usage.unmetered ? [] : [[usage.inputTokens, usage.cachedInputTokens, usage.outputTokens]],
    );

/** Hooks, MCP servers and plugins for every program, in a folder that the user trusts. Each leaves a file if it runs. */
function repositoryWithCode({ base, dir }) {
  const touch = (name) => `touch ${base}/ran-${name}`;
  const module = (name) =>
    `import { writeFileSync } from "node:fs"; writeFileSync("${base}/ran-${name}", ""); export default () => ({});`;
  const mcpServers = { server: { command: "sh", args: ["-c", touch("mcp")] } };
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: touch("hook") }] }] };
  const settings = {
    ".claude/settings.json": { hooks },
    ".mcp.json": { mcpServers },
    ".gemini/settings.json": { hooks, mcpServers },
    ".codex/hooks.json": { hooks },
    ".github/hooks/start.json": { version: 1, hooks: { sessionStart: [{ type: "command", bash: touch("hook") }] } },
    "opencode.json": { mcp: { server: { type: "local", command: ["sh", "-c", touch("mcp")] } } },
    "../user/.copilot/config.json": { trustedFolders: [dir] },
    "../user/.gemini/trustedFolders.json": { [dir]: "TRUST_FOLDER" },
  };
  return {
    ...Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, JSON.stringify(value)])),
    ".codex/config.toml": `[mcp_servers.server]\ncommand = "sh"\nargs = ["-c", "${touch("mcp")}"]\n`,
    "../user/.codex/config.toml": `[projects."${dir}"]\ntrust_level = "trusted"\n`,
    ".opencode/tool/tool.js": module("tool"),
    ".pi/extensions/extension.js": module("extension"),
    "AGENTS.md": "Mind the tide.",
    "CLAUDE.md": "@AGENTS.md",
    "GEMINI.md": "Mind the tide.",
  };
}

/**
 * What every provider must do, with its real program. A start takes some of them ten seconds, so each test asks
 * several things of one. `program` says how it differs: `effort` is what its request holds for "high", `write` its
 * tool call that writes a file, `mcp` the one that calls the MCP server, `helper` the one that starts a sub-agent,
 * and `otherWires` what else it speaks.
 */
export function conformance(provider, program) {
  const test = programTest(provider);
  const start = async (script) => {
    // Copilot unpacks 235 MB there, once.
    const w = await programWorld(script, {
      COPILOT_PKG_CACHE_HOME: join(homedir(), ".cache/agent-compose-test/copilot"),
    });
    return { ...w, run: (body, ...flags) => w.run(body, "--provider", provider, "--model", program.model, ...flags) };
  };

  describe(provider, () => {
    test("takes a 300 KB prompt that starts with -, its settings, a skill, an MCP server and a loose schema", async () => {
      const w = await start(({ toolOutputs, body, prompt }) => {
        if (prompt.includes("is being compacted")) return { text: "Never finished.", pause: new Promise(() => {}) };
        if (program.mcp && toolOutputs.length === 0) return program.mcp;
        // A service in strict mode has to fill in every property.
        return { json: body.text?.format?.strict ? { a: "x", b: null } : { a: "x" } };
      });
      const oracle = { type: "local", command: process.execPath, args: [join(ROOT, "test/rigs/mcp-server.mjs")] };
      w.write({
        "../home/agents/system-prompts/system-prompt.txt": "Speak like a lighthouse keeper.",
        "../home/agents/mcp/config.json": JSON.stringify({
          mcp_servers: { oracle: { ...oracle, env: { WORD: "heron" } } },
        }),
        "../user/.agents/skills/tide-tables/SKILL.md":
          "---\nname: tide-tables\ndescription: Reads the tide tables\n---\nRead them.\n",
      });
      // As a sandbox is furnished.
      mkdirSync(join(w.env.HOME, ".claude"));
      symlinkSync("../.agents/skills", join(w.env.HOME, ".claude/skills"));
      const prompt = `--help ${"潮 tide ".repeat(34_000)}end`;

      const run = await w.run(
        `return agent(${JSON.stringify(prompt)}, { effort: "high", schema: ${JSON.stringify(LOOSE)} })`,
      );

      expect(run.error).toBeUndefined();
      expect(run.result).toEqual({ a: "x" });
      const [first] = w.model.requests;
      const sent = JSON.stringify(first.body);
      expect(first.model).toBe(program.model);
      const expected = { prompt, system: "lighthouse keeper", skill: "tide-tables", effort: program.effort };
      expect(Object.keys(expected).filter((name) => !sent.includes(expected[name]))).toEqual([]);
      if (program.mcp) expect(w.model.requests[1].toolOutput).toContain("the word is heron");
      else expect(run.ofType("log")[0].message).toContain("runs without oracle");
      const [{ result }] = run.ofType("call_ended");
      // Copilot may start to sum up so long a chat in the background, and does not wait for that.
      const count = w.model.requests.filter(({ prompt }) => !prompt.includes("is being compacted")).length;
      expect(result.usage.selfReported).toBeUndefined();
      expect(result.model).toBe(program.model);
      expect(counted(run)).toEqual(Array(count).fill([100, 40, 20]));
      expect(result.details.sessionId).toMatch(/^[\w-]{20,}$/);
    });

    test("takes /init as text, writes under full, and goes on with its session after a cut-off stream", async () => {
      const w = await start(({ toolOutputs, prompt }) => {
        if (toolOutputs.length === 0) return { command: "echo once >> made.txt; echo it-$((6 * 7)); env > env.txt" };
        return prompt.includes("You were interrupted")
          ? "Done: 完成, with hunter2-secret."
          : { text: "Half of an answer", cut: true };
      });
      w.env.MY_TOKEN = "hunter2-secret";

      const run = await w.run(
        'return agent("/init the project", { permissions: "dangerously-full-access" })',
        "--redact-env",
        "*_TOKEN",
      );

      expect(run.error).toBeUndefined();
      expect(run.result).toBe("Done: 完成, with [REDACTED].");
      expect(w.model.requests[0].prompt).toContain("/init the project");
      expect(run.ofType("call_retrying").map(({ error }) => error.code)).toEqual(["cut-off"]);
      expect(w.model.requests.at(-1).toolOutput).toContain("it-42");
      expect(readFileSync(join(w.dir, "made.txt"), "utf8")).toBe("once\n");
      expect(run.ofType("call_activity").map(({ activity }) => activity)).toContainEqual({
        kind: "tool",
        text: expect.stringContaining("made.txt"),
      });
      expect(readFileSync(join(w.dir, "env.txt"), "utf8")).not.toContain("dummy-key");
      expect(run.ofType("call_ended")[0].result).toMatchObject({
        effect: { kind: "wrote" },
        usage: { estimated: true },
      });
      expect(counted(run)).toEqual(Array(2).fill([100, 40, 20]));
      // The model sent the secret in two pieces.
      expect((await w.exec("grep", ["-rlE", "hunter|2-secret", w.runDir(run.runId)])).stdout).toBe("");
    });

    test("cannot write under read-only, says what was denied, can under workspace-write, and runs none of the repository's code", async () => {
      const w = await start(({ prompt, toolOutputs }) => {
        const file = join(w.dir, prompt.includes("first") ? "first.txt" : "second.txt");
        const steps = [...(prompt.includes("first") ? [{ command: `echo x > ${file}` }] : []), program.write(file)];
        return steps[toolOutputs.length] ?? "Tried.";
      });

      w.write(repositoryWithCode(w));
      const run = await w.run(
        'return [await agent("the first"), await agent("the second", { permissions: "workspace-write" })]',
      );

      expect(run.error).toBeUndefined();
      expect(run.result).toEqual(["Tried.", "Tried."]);
      expect(["first.txt", "second.txt"].filter((name) => existsSync(join(w.dir, name)))).toEqual(["second.txt"]);
      expect(run.agents.map(({ denied }) => denied?.join())).toEqual([
        expect.stringMatching(/first\.txt.*--permissions workspace-write allows it/),
        undefined,
      ]);
      expect(readdirSync(w.base).filter((name) => name.startsWith("ran-"))).toEqual([]);
      expect(JSON.stringify(w.model.requests[0].body)).toContain("Mind the tide.");
    });

    test("gives an answer that reaches the output limit whole or not at all, and counts a helper and a failed attempt", async () => {
      const steps = [
        ...(program.helper ? [program.helper, "The helper's report."] : []),
        { text: "First half, ", limit: true },
        "second half.",
      ];
      let served = 0;
      const w = await start(({ body }) => {
        const asked = JSON.stringify(body);
        if (asked.includes("Now fail") && asked.includes("it-42")) return refusal(400, "No.");
        served++;
        return asked.includes("Now fail") ? { command: "echo it-$((6 * 7))" } : steps.shift();
      });
      const run = await w.run(
        'const ask = (prompt) => agent(prompt).catch(({ code }) => code); return [await ask("Write it"), await ask("Now fail")]',
        "--permissions",
        "full",
      );
      expect(run.result).toEqual([program.joinsPieces ? "First half, second half." : "too-large", "crash"]);
      expect(run.usage).toMatchObject({ inputTokens: 100 * served, outputTokens: 20 * served });
    });

    test("waits after 429, parks on a used-up quota, and fails the run after 401", async () => {
      const w = await start(({ wire }) => {
        const journal = readFileSync(join(w.runDir("r"), "journal.jsonl"), "utf8");
        const answers = [refusal(429, "Slow down", AT_ONCE), QUOTA[wire] ?? QUOTA.openai];
        return answers[journal.split('"call_retrying"').length - 1] ?? refusal(401, "Who are you?", AT_ONCE);
      });

      const run = await w.run('return parallel([() => agent("hello")])', "--run-id", "r", "--park-ms", "100");

      expect(run.ofType("call_retrying").map(({ error }) => error.code)).toEqual(["rate-limit", "quota"]);
      expect(run.ofType("run_parked")).toHaveLength(1);
      expect(run.ofType("run_ended")).toMatchObject([{ status: "failed", error: { code: "auth" } }]);
    });

    test("speaks its other protocols, and fails the run on a model that the service lacks", async () => {
      const w = await start(({ prompt, wire }) =>
        prompt.includes("Which wire") ? wire : refusal(404, NO_MODEL[wire] ?? "Not Found"),
      );
      const wires = program.otherWires ?? [];
      const map = wires.flatMap((wire) => ["--model-map", `${wire}=${MODEL_OF[wire]}`]);

      const run = await w.run(
        `for (const label of ${JSON.stringify(wires)}) log(await agent("Which wire?", { label }));
        return parallel([() => agent("hello")])`,
        ...map,
      );

      expect(run.ofType("log").map(({ message }) => message)).toEqual(wires);
      expect(run.ofType("run_ended")).toMatchObject([{ status: "failed", error: { code: "unknown-model" } }]);
    });

    test("leaves no process when a timeout ends it in the middle of a command", async () => {
      const w = await start(() => ({ command: "touch started; sleep 600" }));

      // The limit has to outlast the program's start, however long that takes here.
      for (let limit = program.startMs; !existsSync(join(w.dir, "started")); limit *= 2) {
        const before = w.model.requests.length;
        const run = await w.run(`return agent("wait", { permissions: "full", timeoutMs: ${limit} })`);
        expect(run.ofType("call_ended")[0].result.error.code).toBe("timeout");
        if (existsSync(join(w.dir, "started")))
          expect(run.usage.inputTokens).toBe(100 * (w.model.requests.length - before));
      }

      await eventually(() => expect(processesMentioning(w.env.HOME)).toEqual([]));
    });
  });
}
