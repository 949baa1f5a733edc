import { readdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { COMMIT, shellOf } from "./code.js";
import { refusal } from "./model-server.js";
import { PROGRAMS_BIN, programTest, programWorld } from "./programs.js";

const LONG = Array.from({ length: 30_000 }, (_, line) => `line ${line} of a long file\n`).join("");
export const CODE = {
  "a.js": "import { guard } from './b.js';\n",
  "b.js": "export const guard = (x) => x;\n",
  "lib/c.js": "3\n",
  "lib/other.js": "1\n",
  "long.txt": LONG,
  "AGENTS.md": "Mind the tide.\n",
  "CLAUDE.md": "Mind the tide.\n",
  "GEMINI.md": "Mind the tide.\n",
};

/** A repository with the real programs. `night` commits `files`, runs `body`, and counts the requests that the model got. */
export async function nights(script, body, ...flags) {
  // OpenCode and pi would download ripgrep. Codex brings one.
  const codex = join(PROGRAMS_BIN, "../@openai");
  const ripgrep = readdirSync(codex, { recursive: true }).find((path) => path.endsWith("/rg"));
  const w = await programWorld(script, {
    COPILOT_PKG_CACHE_HOME: join(homedir(), ".cache/agent-compose-test/copilot"),
  });
  w.env.PATH += `:${join(codex, dirname(ripgrep))}`;
  w.write(CODE);
  const sh = shellOf(w);
  sh(COMMIT);
  const night = async (files = {}, ...more) => {
    w.write(files);
    sh("git add -A; git commit -qm next --allow-empty");
    const before = w.model.requests.length;
    const run = await w.run(body, ...flags, ...more);
    return { ...run, paid: w.model.requests.length - before, reason: run.agents?.[0]?.reason };
  };
  return { ...w, sh, night };
}

/** A model that makes each of `turns` of tool calls, and then gives `answer`. */
export const taking = (turns, answer) => (request) => {
  const next = turns.find((_calls, at) => request.toolOutputs.length < turns.slice(0, at + 1).flat().length);
  return next ?? answer(request);
};

/** `read`, `search` and `list` give the program's own tool calls, for absolute paths. */
export function reuseConformance(provider, { model, read, search, list }) {
  programTest(provider)(
    `${provider} is rechecked by what it read, through parallel calls, a cut output and a schema's repair`,
    { timeout: 300_000 },
    async () => {
      let isDown = false;
      const at = (path) => join(w.dir, path);
      const turns = () => [[read(at("a.js")), search("guard", w.dir)], list(at("lib")), read(at("long.txt"))];
      const schema = { type: "object", properties: { n: { type: "integer", not: { const: 1 } } }, required: ["n"] };
      let answers = 0;
      const w = await nights(
        (request) => {
          if (isDown) return refusal(400, "No.");
          return answers > 0 ? { json: { n: 2 } } : taking(turns(), () => ({ json: { n: ++answers } }))(request);
        },
        `return agent("Review a.js.", { cache: "30d", schema: ${JSON.stringify(schema)} });`,
        ...["--provider", provider, "--model", model],
      );

      const first = await w.night();
      expect(first).toMatchObject({ result: { n: 2 }, paid: 5 });
      expect(first.ofType("log")).toEqual([]);
      const shown = w.model.requests[3].toolOutputs.join();
      expect(["import { guard }", "export const guard", "other.js"].filter((text) => !shown.includes(text))).toEqual(
        [],
      );
      expect(shown.length).toBeLessThan(LONG.length);

      isDown = true;
      expect(await w.night({ "lib/other.js": "22\n" })).toMatchObject({
        ...{ result: { n: 2 }, paid: 0 },
        agents: [{ status: "cached", rechecked: true, cachedFrom: first.runId }],
      });
      const instructions = Object.fromEntries(["AGENTS", "CLAUDE", "GEMINI"].map((name) => [`${name}.md`, "Row.\n"]));
      for (const [files, reason] of [
        [{ "a.js": `${CODE["a.js"]}// more\n` }, /a\.js.* now prints something else/],
        [{ "lib/other.js": "guard(2)\n" }, /guard.* now prints something else/],
        [{ "lib/new.js": "4\n" }, /lib.* now prints something else|its instructions have changed/],
        [instructions, /its instructions.* changed/],
      ]) {
        expect(await w.night(files)).toMatchObject({ reason: expect.stringMatching(reason), cachedCount: 0 });
        rmSync(at("lib/new.js"), { force: true });
        w.write(CODE);
      }
    },
  );
}
