import { Hono } from "hono";
import { down } from "../../down.js";
import type { Services } from "../../services.js";
import { up } from "../../up.js";
import { projectDetails, projectListing } from "../details.js";
import { inspect } from "../inspect.js";
import { inspectQuery, upRequest } from "../requests.js";
import { bodyOf, deploymentOf, streamed } from "../respond.js";
import { downView, upView } from "../views.js";

export function projectRoutes(services: Services): Hono {
  const { logger, store } = services;
  return new Hono()
    .get("/projects", (context) =>
      context.json({ projects: store.projects.allActive().map((deployment) => projectListing(store, deployment)) }),
    )
    .post("/projects", async (context) => {
      const request = await bodyOf(context, upRequest);
      return streamed(context, logger, async (report) => upView(await up(services, request, report)));
    })
    .get("/projects/:project", (context) => context.json(projectDetails(deploymentOf(store, context))))
    .delete("/projects/:project", async (context) => {
      const { name } = store.projects.known(context.req.param("project"));
      return context.json(downView(store, await down(services, name)));
    })
    .get("/projects/:project/inspection", (context) =>
      context.json(inspect(services, deploymentOf(store, context), inspectQuery.parse(context.req.query()))),
    );
}
