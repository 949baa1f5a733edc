import { Hono } from "hono";
import { down } from "../../down.js";
import type { Services } from "../../services.js";
import { up } from "../../up.js";
import { upRequest } from "../requests.js";
import { bodyOf, streamed } from "../respond.js";
import { downView, projectView, sandboxView, upView } from "../views.js";

export function projectRoutes(services: Services): Hono {
  const { home, logger, store, sandboxes } = services;
  return new Hono()
    .post("/projects", async (context) => {
      const request = await bodyOf(context, upRequest);
      return streamed(context, logger, async (report) => upView(await up(services, request, report)));
    })
    .delete("/projects/:project", async (context) =>
      context.json(downView(store, await down(services, context.req.param("project")))),
    )
    .get("/projects/:project/sandboxes", async (context) => {
      const deployment = store.projects.active(context.req.param("project"));
      const rows = await sandboxes.list(deployment.name);
      return context.json({ project: projectView(deployment), sandboxes: rows.map((row) => sandboxView(home, row)) });
    });
}
