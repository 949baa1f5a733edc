import { Hono } from "hono";
import * as z from "zod";
import { UserError } from "../../../guest/support/index.js";
import { notifyKeys } from "../../compose/notify.js";
import { channelName, deliver } from "../../notify/deliver.js";
import type { Services } from "../../projects/services.js";
import { newId } from "../../support/ids.js";
import { body } from "../respond.js";

/** With no `notify`, the channels are those of the deployed project. */
const testRequest = z.object({ project: z.string(), notify: notifyKeys.notify });

export function notifyRoutes({ store }: Services) {
  return new Hono().post("/notify/test", body(testRequest), async (context) => {
    const { project, notify = store.projects.known(project).spec.notify ?? [] } = context.req.valid("json");
    if (notify.length === 0) throw new UserError(`${project} has no notify in its compose file`);
    const results = notify.map(async (channel) => {
      const text = `This channel is told of: ${channel.on.join(", ")}.`;
      const stamp = { id: newId(), at: new Date().toISOString() };
      const { ok, status, answer } = await deliver(channel, {
        kind: "test",
        project,
        title: `${project} can reach you here`,
        text,
        ...stamp,
      });
      return { channel: channelName(channel), ok, status, answer };
    });
    return context.json({ results: await Promise.all(results) });
  });
}
