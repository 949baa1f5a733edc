import { Hono } from "hono";
import { down } from "../../projects/down.js";
import type { Services } from "../../projects/services.js";
import { up, upRequest } from "../../projects/up.js";
import { projectDetails, projectListing } from "../details.js";
import { inspect } from "../inspect.js";
import { inspectQuery } from "../requests.js";
import { body, deploymentOf, query, streamed } from "../respond.js";
import { downView, upView } from "../views.js";

export function projectRoutes(services: Services) {
  const { logger, store } = services;
  return new Hono()
    .get("/projects", (context) =>
      context.json({ projects: store.projects.allActive().map((deployment) => projectListing(store, deployment)) }),
    )
    .post("/projects", body(upRequest), async (context) => {
      const request = context.req.valid("json");
      return streamed<string>(context, logger)(async (report) => upView(await up(services, request, report)));
    })
    .get("/projects/:project", (context) => context.json(projectDetails(deploymentOf(store, context))))
    .delete("/projects/:project", async (context) => {
      const { name } = store.projects.known(context.req.param("project"));
      return context.json(downView(store, await down(services, name)));
    })
    .get("/projects/:project/inspection", query(inspectQuery), (context) =>
      context.json(
        inspect(services, deploymentOf(store, context), context.req.valid("query")) as Record<string, object | string>,
      ),
    );
}
