import { Hono } from "hono";
import { EXIT, UserError } from "../../../guest/support/index.js";
import { tagsOf } from "../../compose/agent-image.js";
import { guestProvidersOf } from "../../compose/named-providers.js";
import type { Services } from "../../projects/services.js";
import type { DockerEngine } from "../../sandbox/docker/engine.js";
import type { ImageRequest } from "../requests.js";
import { buildRequest, imageRequest } from "../requests.js";
import { body, streamed } from "../respond.js";
import { time } from "../views.js";

export function imageRoutes({ drivers, logger }: Services) {
  const engineAt = async (host: string | undefined): Promise<DockerEngine> =>
    (await drivers.docker(host ?? null)).engine;
  const imagesModule = (): Promise<typeof import("../../sandbox/docker/images.js")> =>
    import("../../sandbox/docker/images.js");
  /** For a request about images that must be there. */
  const existing = async (request: ImageRequest) => {
    const engine = await engineAt(request.dockerHost);
    const [name = ""] = request.names;
    const image = /^\w[\w./:@-]*$/.test(name) && (await engine.image(name));
    if (!image) throw new UserError(`Docker has no image "${name}"`);
    return { ...request, engine, name, image };
  };

  return new Hono()
    .post("/build", body(buildRequest), async (context) => {
      const { project, settings, guestArgs, userEnv, agents: names } = context.req.valid("json");
      return streamed<string>(
        context,
        logger,
      )(async (report) => {
        const agents = names.flatMap((name) => project.spec.agents[name] ?? []);
        const providers = await guestProvidersOf(project, names);
        const { Images } = await imagesModule();
        const images = new Images(await engineAt(settings.dockerHost), userEnv, guestArgs, report, providers);
        for (const agent of agents) if (agent.build) await images.build(tagsOf(agent), agent.build, project.file);
        return { changed: images.changed };
      });
    })
    .post("/pull", body(imageRequest), async (context) => {
      const { dockerHost, names, guestArgs, userEnv, platform } = context.req.valid("json");
      return streamed<string>(
        context,
        logger,
      )(async (report) => {
        const images = new (await imagesModule()).Images(await engineAt(dockerHost), userEnv, guestArgs, report);
        for (const name of names) await images.refresh(name, platform);
        return { changed: images.changed };
      });
    })
    .post("/list", body(imageRequest), async (context) => {
      const { dockerHost, all } = context.req.valid("json");
      const found = await (await engineAt(dockerHost)).ask((docker) => docker.listImages({ all }));
      const images = found.map(({ Id, RepoTags, Size, Created }) => ({
        id: Id,
        short_id: Id.replace("sha256:", "").slice(0, 12),
        tags: RepoTags?.filter((tag) => tag !== "<none>:<none>") ?? [],
        size_bytes: Size,
        created_at: time(Created * 1000),
      }));
      return context.json({ images });
    })
    .post("/inspect", body(imageRequest), async (context) =>
      context.json<object>((await existing(context.req.valid("json"))).image),
    )
    .post("/remove", body(imageRequest), async (context) => {
      const { engine, name, force, pruneChildren } = await existing(context.req.valid("json"));
      const { dockerMessage } = await import("../../sandbox/docker/engine.js");
      await engine
        .ask((docker) => docker.getImage(name).remove({ force, noprune: !pruneChildren }))
        .catch((error) => Promise.reject(new UserError(`cannot remove ${name}: ${dockerMessage(error)}`, EXIT.failed)));
      return context.json({ removed: name });
    });
}
