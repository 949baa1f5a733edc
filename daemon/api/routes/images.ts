import { type Context, Hono } from "hono";
import { UserError } from "../../../guest/support/errors.js";
import { providerOf } from "../../gateway/exposure.js";
import { tagsOf } from "../../sandbox/agent-image.js";
import type { DockerEngine } from "../../sandbox/docker/engine.js";
import type { Services } from "../../services.js";
import type { ImageView } from "../replies.js";
import { buildRequest, imageRequest } from "../requests.js";
import { bodyOf, streamed } from "../respond.js";
import { time } from "../views.js";

export function imageRoutes({ drivers, logger }: Services): Hono {
  const engineAt = async (host: string | undefined): Promise<DockerEngine> =>
    (await drivers.docker(host ?? null)).engine;
  const imagesModule = (): Promise<typeof import("../../sandbox/docker/images.js")> =>
    import("../../sandbox/docker/images.js");
  /** For a request about images that must be there. */
  const existing = async (context: Context) => {
    const request = await bodyOf(context, imageRequest);
    const engine = await engineAt(request.dockerHost);
    const [name = ""] = request.names;
    const image = /^\w[\w./:@-]*$/.test(name) && (await engine.image(name));
    if (!image) throw new UserError(`Docker has no image "${name}"`);
    return { ...request, engine, name, image };
  };

  return new Hono()
    .post("/build", async (context) => {
      const { project, settings, guestArgs, agents: names } = await bodyOf(context, buildRequest);
      return streamed(context, logger, async (report) => {
        const agents = names.flatMap((name) => project.spec.agents[name] ?? []);
        const providers = agents.map((agent) => providerOf(project.spec, agent));
        const { Images } = await imagesModule();
        const images = new Images(await engineAt(settings.dockerHost), guestArgs, report, providers);
        for (const agent of agents) if (agent.build) await images.build(tagsOf(agent), agent.build, project.file);
        return { changed: images.changed };
      });
    })
    .post("/pull", async (context) => {
      const { dockerHost, names, guestArgs, platform } = await bodyOf(context, imageRequest);
      return streamed(context, logger, async (report) => {
        const images = new (await imagesModule()).Images(await engineAt(dockerHost), guestArgs, report);
        for (const name of names) await images.refresh(name, platform);
        return { changed: images.changed };
      });
    })
    .post("/list", async (context) => {
      const { dockerHost, all } = await bodyOf(context, imageRequest);
      const found = await (await engineAt(dockerHost)).ask((docker) => docker.listImages({ all }));
      const images = found.map(
        ({ Id, RepoTags, Size, Created }): ImageView => ({
          id: Id,
          short_id: Id.replace("sha256:", "").slice(0, 12),
          tags: RepoTags?.filter((tag) => tag !== "<none>:<none>") ?? [],
          size_bytes: Size,
          created_at: time(Created * 1000),
        }),
      );
      return context.json({ images });
    })
    .post("/inspect", async (context) => context.json((await existing(context)).image))
    .post("/remove", async (context) => {
      const { engine, name, force, pruneChildren } = await existing(context);
      const { dockerMessage } = await import("../../sandbox/docker/engine.js");
      await engine
        .ask((docker) => docker.getImage(name).remove({ force, noprune: !pruneChildren }))
        .catch((error) => Promise.reject(new UserError(`cannot remove ${name}: ${dockerMessage(error)}`, 1)));
      return context.json({ removed: name });
    });
}
