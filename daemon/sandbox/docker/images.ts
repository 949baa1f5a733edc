import { dirname, join, resolve } from "node:path";
import {
  bundlePath,
  canonicalJson,
  EXIT,
  messageOf,
  sha256,
  shellQuote,
  UserError,
} from "../../../guest/support/index.js";
import { GUEST_IMAGE, isGuestImage, providersArgument } from "../../compose/agent-image.js";
import type { BuildSpec } from "../../compose/schema.js";
import { proxiesIn } from "../../support/docker-config.js";
import { type BuildContext, baseImagesOf, readBuildContext } from "./build-context.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { contentsOf, type ImageContents } from "./image-contents.js";
import { loginFor, registryOf } from "./registry-login.js";

const BUILD_LABEL = "agent-compose.build";
/** Our Dockerfile labels its image with its build arguments, under this prefix. */
const ARGUMENT_LABEL = "agent-compose.guest.";

/** Another runner's guest image, from any registry. Its provider programs are of versions that ours are not tested with. */
const OTHER_GUEST = /(^|\/)chaitin\/agent-compose-guest([:@]|$)/;

export type Progress = (line: string) => void;

/** Gets images into Docker's store. One instance serves one `up`, and does each piece of work once. */
export class Images {
  /** This is set when something was built or pulled. */
  changed = false;
  private readonly done = new Set<string>();
  private readonly contents = new Map<string, Promise<ImageContents>>();

  /** `guestArgs` are for our own Dockerfile. One that is absent leaves an existing image as it is. */
  constructor(
    private readonly engine: DockerEngine,
    /** The environment of whoever asks, which leads to their registry logins. */
    private readonly userEnv: Record<string, string> | undefined,
    private readonly guestArgs: Record<string, string>,
    private readonly progress: Progress,
    /** These are the providers that the project names. The default guest image gains them, unless `guestArgs` has a list. */
    private readonly providers: string[] = [],
    private readonly note: Progress = progress,
  ) {}

  /** Resolves to our guest image, in the place of another runner's that Docker does not have. */
  async standInFor(name: string): Promise<string | undefined> {
    if (!OTHER_GUEST.test(name) || (await this.engine.image(name))) return undefined;
    this.note(
      `${GUEST_IMAGE} stands in for ${name}, and has no Python or compiler. To use that one: docker pull ${shellQuote(name)}`,
    );
    return GUEST_IMAGE;
  }

  /** The image comes from Docker's store, or else is pulled. The default guest image is built instead, since no registry has it. */
  async ensure(name: string): Promise<void> {
    const image = await this.engine.image(name);
    if (!isGuestImage(name)) return image ? undefined : this.pull(name);

    const builtWith = (arg: string): string | undefined => image?.Config.Labels?.[ARGUMENT_LABEL + arg];
    const guestArgs = { ...providersArgument(builtWith("PROVIDERS"), this.providers), ...this.guestArgs };
    const differs = Object.entries(guestArgs).some(([arg, value]) => (builtWith(arg) ?? value) !== value);
    if (image && !differs) return;
    const kept = ["BASE_IMAGE", "PROVIDERS"].flatMap((arg) =>
      builtWith(arg) === undefined ? [] : [[arg, builtWith(arg)]],
    );
    const context = await readBuildContext(bundlePath("image"), guestDockerfile());
    const args = { ...Object.fromEntries(kept), ...guestArgs };
    if (args.BASE_IMAGE && args.BASE_IMAGE !== name) await this.ensureBase(args.BASE_IMAGE);
    await this.run([name], context, { args }, context.hash);
  }

  contentsOf(name: string, commands: string[], path?: string): Promise<ImageContents> {
    const key = canonicalJson([name, commands, path]);
    const found = this.contents.get(key) ?? contentsOf(this.engine, name, commands, path);
    this.contents.set(key, found);
    return found;
  }

  /** Pulls it although the store may have it. */
  refresh(name: string, platform?: string): Promise<void> {
    return isGuestImage(name) ? this.ensure(name) : this.pull(name, platform);
  }

  /** Does nothing if the images under `tags` were built from just these files, arguments and bases. */
  async build(tags: string[], build: BuildSpec, composeFile: string): Promise<void> {
    const key = canonicalJson([tags, build]);
    if (this.done.has(key)) return;
    this.done.add(key);
    const dir = resolve(dirname(composeFile), build.context);
    const [path, args] = [resolve(dir, build.dockerfile), build.args ?? {}];
    const standIns = new Map<string, string>();
    let context = await readBuildContext(dir, path);
    for (const [base, written] of baseImagesOf(context.dockerfile, args)) {
      const ours = await this.standInFor(base);
      if (ours) standIns.set(written, ours);
    }
    if (standIns.size > 0) context = await readBuildContext(dir, path, standIns);
    const bases: (string | undefined)[] = [];
    for (const base of baseImagesOf(context.dockerfile, args).keys()) {
      await this.ensureBase(base, { ...build, pull: build.pull && ![...standIns.values()].includes(base) });
      bases.push((await this.engine.image(base))?.Id);
    }
    const hash = sha256(canonicalJson([context.hash, build.args, build.target, build.platforms, bases]));
    const images = await Promise.all(tags.map((tag) => this.engine.image(tag)));
    if (!build.no_cache && !build.pull && images.every((image) => image?.Config.Labels?.[BUILD_LABEL] === hash)) return;
    await this.run(tags, context, build, hash);
  }

  /** BuildKit would pull it with no login. One that cannot be had may belong to a stage that the target skips. */
  private async ensureBase(name: string, { pull, platforms }: Partial<BuildSpec> = {}): Promise<void> {
    const isThere = pull && (await this.engine.image(name));
    await (pull ? this.refresh(name, platforms?.[0]) : this.ensure(name)).catch((error) =>
      error instanceof PullFailure && !isThere ? this.progress(error.message) : Promise.reject(error),
    );
  }

  private async run(tags: string[], context: BuildContext, build: Partial<BuildSpec>, hash: string): Promise<void> {
    this.progress(`Building ${tags.join(", ")}`);
    const [first = "", ...others] = tags;
    const options = {
      version: "2" as const, // BuildKit, as `docker build` has it.
      t: first,
      dockerfile: context.entry,
      labels: { [BUILD_LABEL]: hash },
      // Docker keeps these out of the image and of its cache's keys, so a new proxy builds nothing again.
      buildargs: { ...proxiesIn(this.userEnv ?? process.env, this.engine.host), ...build.args },
      ...(build.target && { target: build.target }),
      ...(build.platforms?.[0] && { platform: build.platforms[0] }),
      nocache: build.no_cache ?? false,
    };
    try {
      const tar = context.tar();
      await new Promise((done, fail) => {
        tar.on("error", fail);
        this.engine.follow((docker) => docker.buildImage(tar, options), this.progress).then(done, fail);
      });
      // A stream that an engine's restart cut short ends just as a good one does.
      if ((await this.engine.image(first))?.Config.Labels?.[BUILD_LABEL] !== hash)
        throw new Error("the build ended early");
      for (const name of others) {
        const [, repo = name, tag = "latest"] = /^(.*):([^:/]+)$/.exec(name) ?? [];
        await this.engine.ask((docker) => docker.getImage(first).tag({ repo, tag }));
      }
    } catch (error) {
      throw error instanceof UserError
        ? error
        : new UserError(`building ${first} failed: ${dockerMessage(error)}`, EXIT.failed);
    }
    this.changed = true;
  }

  private async pull(name: string, platform?: string): Promise<void> {
    this.progress(`Pulling ${name}`);
    // A public image needs no login, so a helper that fails is only named.
    let loginFailure = "";
    const authconfig = await loginFor(name, this.userEnv ?? process.env).catch((error) => {
      loginFailure = ` (no login was sent: ${messageOf(error)})`;
    });
    try {
      // With no tag, the engine would pull every tag there is.
      await this.engine.follow(
        (docker) =>
          docker.pull(/[:@][^/]*$/.test(name) ? name : `${name}:latest`, {
            ...(platform && { platform }),
            ...(authconfig && { authconfig }),
          }),
        this.progress,
      );
    } catch (error) {
      if (error instanceof UserError) throw error;
      const command = `docker build -t ${shellQuote(name)} ${shellQuote(dirname(guestDockerfile()))}`;
      throw new PullFailure(
        `the image ${name} cannot be pulled: ${dockerMessage(error)}${loginFailure}\nIf it is private: docker login ${registryOf(name)}\nTo build the default guest image under that name: ${command}`,
        1,
      );
    }
    this.changed = true;
  }
}

class PullFailure extends UserError {}

/** Returns a copy of the package's own, in a folder with nothing else. */
function guestDockerfile(): string {
  return join(bundlePath("image"), "Dockerfile");
}
