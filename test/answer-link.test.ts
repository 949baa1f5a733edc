import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { hasChromium, openPage } from "./rigs/browser.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { serve } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { freePort } from "./rigs/servers.mjs";
import { eventually, META, world } from "./rigs/world.js";

const FLOW = `${META}const tree = await worktree(); await tree.shell("seq 3000 > a.lock; echo new > b.txt");
  return publish(await tree.change(), { branch: "agent/x", title: "T" });`;

test.skipIf(!hasChromium)(
  "on a phone, a link's files fold, its buttons stay in reach, and a second tap says what was answered",
  async () => {
    const [messages, listen] = [[], `127.0.0.1:${await freePort()}`];
    const chat = await serve(
      createServer(async (request, response) => response.end(String(messages.push(await json(request))))),
    );
    const w = withDaemon(world({ "w.js": FLOW }, { HTTP_LISTEN: listen }));
    shellOf(w)(`${COMMIT}; git clone -q --bare . ../remote.git`);
    const a = { workspace: { provider: "git", url: "../remote.git" }, publish: {}, scheduler: { workflow: "w.js" } };
    w.write(composeFile({ a }, { notify: [{ url: `http://127.0.0.1:${chat}` }], public_url: `http://${listen}` }));
    await w.ok(["up", "--driver", "local"]);
    await w.invoke("a", "--detach");
    const { link } = await eventually(() => messages[0] ?? expect.unreachable());

    const { page, button, sees } = await openPage(link, { viewport: { width: 390, height: 700 } });
    expect(await page.locator("summary").allInnerTexts()).toEqual(["a.lock +3000 −0", "b.txt +1 −0"]);
    expect(await page.evaluate("document.documentElement.scrollHeight")).toBeLessThanOrEqual(700);
    await page.getByText("a.lock").first().click();
    await sees("+3000");
    expect((await button("yes").boundingBox()).y).toBeLessThan(700);

    await button("yes").click();
    await sees("answered: yes");
    const again = await fetch(link, { method: "POST", body: new URLSearchParams({ choice: "1" }) });
    expect(await again.text()).toContain("answered: yes");
    await w.jobsAre(["succeeded"]);
  },
);
