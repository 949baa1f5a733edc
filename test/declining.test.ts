import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { connect } from "./rigs/mcp-client.js";
import { serve } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { freePort } from "./rigs/servers.mjs";
import { hasTmux, terminal } from "./rigs/terminal.js";
import { eventually, META, world } from "./rigs/world.js";

const WORDS = "rename <x> to é";
const FLOW = `${META}const tree = await worktree(); await tree.shell("echo new > a.txt");
  return publish(await tree.change(), { branch: "agent/x", title: "T" }).catch(({ code, words }) => [code, words]);`;

/** Each of these starts the job or finds it waiting, and says no with words. */
const WAYS = {
  async page(w) {
    await w.waiting();
    const { page, button } = await openPage(await serveUi(w));
    await page.getByLabel("what should change?").fill(WORDS);
    await button("no").click();
  },
  async link(w) {
    await w.waiting();
    const { link } = await eventually(() => w.messages[0] ?? expect.unreachable());
    expect(await (await fetch(link)).text()).toContain('<textarea name="words"');
    const answer = async (choice) =>
      (await fetch(link, { method: "POST", body: new URLSearchParams({ choice, words: WORDS }) })).status;
    // Words beside a yes would be lost.
    expect([await answer("0"), await answer("1")]).toEqual([400, 200]);
  },
  async dashboard(w) {
    const t = terminal(w, ["scheduler", "invoke", "a", "--watch"]);
    await t.shows("Waiting for you");
    t.press("a");
    await t.shows("‹ yes ›");
    t.press("Right", "Enter");
    await t.shows("What should change?");
    t.press(`${WORDS}q`);
    await t.shows(`${WORDS}q`);
    t.press("BSpace", "Enter");
  },
  async "MCP server"(w) {
    const person = () => ({ action: "accept", content: { answer: "no", words: WORDS } });
    const { call } = await connect(w, { person });
    await call("workflow_approve", { runId: (await w.waiting()).runId });
  },
};

for (const [name, decline] of Object.entries(WAYS)) {
  const isMissing = (name === "page" && !hasChromium) || (name === "dashboard" && !hasTmux);
  test.skipIf(isMissing)(`a change is declined with words through the ${name}`, async () => {
    const [messages, listen] = [[], `127.0.0.1:${await freePort()}`];
    const chat = await serve(
      createServer(async (request, response) => response.end(String(messages.push(await json(request))))),
    );
    const w = withDaemon(world({ "a.txt": "old", "w.js": FLOW }, { HTTP_LISTEN: listen }));
    shellOf(w)(`${COMMIT}; git clone -q --bare . ../remote.git`);
    const a = { workspace: { provider: "git", url: "../remote.git" }, publish: {}, scheduler: { workflow: "w.js" } };
    w.write(composeFile({ a }, { notify: [{ url: `http://127.0.0.1:${chat}` }], public_url: `http://${listen}` }));
    await w.ok(["up", "--driver", "local"]);
    const waiting = () => {
      void w.invoke("a");
      return eventually(async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable());
    };
    await decline({ ...w, messages, waiting });
    const [{ result_json }] = await w.jobsAre(["succeeded"]);
    expect(JSON.parse(result_json).result).toEqual(["declined", WORDS]);
  });
}
