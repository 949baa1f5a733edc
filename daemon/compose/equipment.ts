import { posix } from "node:path";
import * as z from "zod";
import { isObject } from "../../guest/support/index.js";
import { network } from "./access.js";
import {
  env,
  filled,
  flag,
  image,
  jsonObject,
  keysByKind,
  list,
  mapOf,
  NAME,
  NAME_RULE,
  notBoth,
  number,
  type Rule,
  section,
  size,
  text,
  UNSUPPORTED,
  word,
} from "./fields.js";
import { repositoryNameOf } from "./repository-names.js";

// What an agent's sandbox is fitted with: a workspace, volumes, MCP servers and skills.

const name = text.regex(NAME, `must be ${NAME_RULE}`);
const texts = mapOf(/^\S+$/, "a name with no spaces", text);
export const httpUrl = filled.refine(
  (url) => /^https?:\/\//i.test(url) && URL.canParse(url),
  "must be an http or https URL",
);
const inside = (what: string) =>
  filled.refine(
    (path) => !posix.isAbsolute(path) && posix.normalize(path).split("/")[0] !== "..",
    `must be a relative path inside ${what}`,
  );

const MAX_REPOSITORIES = 1000;
const CREDENTIALS = ["username", "password", "token"];
const remote = {
  url: filled.optional(),
  ref: filled.regex(/^[^-\s]\S*$/, "must be a branch, a tag or a commit").optional(),
  username: text.optional(),
  password: text.optional(),
  token: text.optional(),
};

const globs = z.preprocess((given) => (typeof given === "string" ? [given] : given), list(inside("the workspace")));

const app = section({ id: filled, private_key: filled });

const repository = section(
  {
    url: filled,
    name: text.regex(/^[a-z0-9][a-z0-9_.-]{0,99}$/, "must be lower-case letters, digits, ., - and _").optional(),
    ref: remote.ref,
    token: remote.token,
    image: image.optional(),
    setup: filled.optional(),
    setup_inputs: globs.optional(),
    args: jsonObject.optional(),
  },
  { short: "url" },
);

const repositories = list(repository)
  .min(1, "must list at least one")
  .max(MAX_REPOSITORIES, `can list ${MAX_REPOSITORIES} at most`)
  .superRefine((all, context) => {
    const names = all.map(repositoryNameOf);
    names.forEach((one, index) => {
      if (names.indexOf(one) < index)
        context.addIssue({
          code: "custom",
          path: [index],
          message: `is ${one}, as an earlier entry is: remove one, or give it a name`,
        });
    });
  });

const workspace = section(
  {
    name: filled.optional(),
    // `local` is what other runners once called `file`.
    provider: z.preprocess(
      (given) => (String(given).trim().toLowerCase() === "local" ? "file" : given),
      word("file", "git", "http"),
    ),
    format: word("zip").optional(),
    path: inside("the project's folder").optional(),
    target: inside("the workspace").default("."),
    ...remote,
    repositories: repositories.optional(),
    app: app.optional(),
    include: globs.optional(),
    mode: word("copy", "mount").optional(),
    read_only: flag.optional(),
    refresh: word("job", "never").optional(),
    setup: filled.optional(),
    setup_inputs: globs.optional(),
    setup_network: network.optional(),
  },
  {
    rules: [
      ...keysByKind("provider", {
        file: { needs: ["path"], refuses: ["url", "repositories", "ref", "app", "format", ...CREDENTIALS] },
        git: { needs: [], refuses: ["path", "include", "format"] },
        http: { needs: ["url", "format"], refuses: ["repositories", "ref", "app", "include"] },
      }),
      {
        holds: ({ provider, url }) => provider !== "http" || httpUrl.optional().safeParse(url).success,
        message: "must be an http or https URL",
        at: "url",
      },
      {
        holds: ({ provider, url, repositories: all }) => provider !== "git" || (url ?? all) !== undefined,
        message: "is required with provider: git",
        at: "url",
      },
      notBoth("url", "repositories"),
      notBoth("token", "app"),
      ...keysByKind("mode", { mount: { needs: [], refuses: ["url", "repositories", "include", "refresh", "setup"] } }),
      {
        holds: ({ mode, read_only }) => !read_only || mode === "mount",
        message: "goes only with mode: mount",
        at: "read_only",
      },
      ...["setup_inputs", "setup_network"].map(
        (at): Rule => ({
          holds: (value) => value[at] === undefined || (value.setup ?? value.repositories) !== undefined,
          message: "goes only with setup",
          at,
        }),
      ),
    ],
  },
);

/** A bare path is short for a `file` skill, and the name defaults to the last part of the path or URL. */
function spellOutSkill(given: unknown): unknown {
  const skill = typeof given === "string" ? { provider: "file", path: given } : given;
  if (!isObject(skill) || skill.name != null) return skill;
  const place = [skill.path, skill.url].find((one) => typeof one === "string" && posix.normalize(one) !== ".");
  const last = posix.basename(String(place ?? "").replace(/[?#].*/, ""));
  return { ...skill, name: last.replace(/\.(zip|git)$/i, "").toLowerCase() };
}

const skill = z.preprocess(
  spellOutSkill,
  section(
    { name, provider: word("file", "git", "http"), path: filled.optional(), format: word("zip").optional(), ...remote },
    {
      rules: keysByKind("provider", {
        file: { needs: ["path"], refuses: ["url", "ref", ...CREDENTIALS] },
        git: { needs: ["url"], refuses: ["format"] },
        http: { needs: ["url"], refuses: ["ref"] },
      }),
    },
  ),
);

const mcpServer = section(
  {
    name: name.optional(),
    type: word("local", "remote"),
    command: filled.optional(),
    args: list(text).optional(),
    env: env.optional(),
    transport: word("sse", "http").optional(),
    url: httpUrl.optional(),
    headers: env.optional(),
  },
  {
    rules: keysByKind("type", {
      local: { needs: ["command"], refuses: ["transport", "url", "headers"] },
      remote: { needs: ["transport", "url"], refuses: ["command", "args", "env"] },
    }),
  },
);

const volume = section({
  name: text.regex(/^[A-Za-z0-9][\w.-]+$/, "is not the name of a Docker volume").optional(),
  driver: z
    .unknown()
    .refine(
      (given) => String(given).trim().toLowerCase() !== "k8s",
      `k8s ${UNSUPPORTED}: use local, which is a Docker volume`,
    )
    .pipe(word("local"))
    .optional(),
  external: flag.optional(),
  labels: texts.optional(),
  options: texts.optional(),
});

/** `source:target[:ro|rw]` is short for a map, and a source that starts like a path is a bind. */
function spellOutMount(given: unknown, context: z.RefinementCtx): unknown {
  let mount = given;
  if (typeof given === "string") {
    const [, source, target, mode = ""] = /^([^:]+):([^:]+)(?::(ro|rw))?$/i.exec(given.trim()) ?? [];
    if (!source) context.addIssue("must be source:target, or source:target:ro");
    mount = { source, target, read_only: mode.toLowerCase() === "ro" };
  }
  if (!isObject(mount) || mount.type != null) return mount;
  return { ...mount, type: /^[./~]/.test(String(mount.source)) ? "bind" : "volume" };
}

const OUR_FOLDERS = /^\/(workspace|data(\/home|\/state(\/workflows(\/.*)?)?|\/runtime)?|(opt|run)\/agent-compose.*|)$/;
const target = filled
  .refine(posix.isAbsolute, "must be an absolute path")
  .overwrite((path) => (posix.isAbsolute(path) ? posix.resolve(path) : path))
  .refine((path) => !OUR_FOLDERS.test(path), "is a folder that the sandbox itself needs: mount below or beside it");

const mount = z.preprocess(
  spellOutMount,
  section({ type: word("volume", "bind"), source: filled, target, read_only: flag.default(false) }),
);

/** A list in which no two items have the same `key`. */
function distinct<T extends z.ZodType<Record<string, unknown>>>(item: T, key: string) {
  return list(item).superRefine((all, context) => {
    all.forEach((one, index) => {
      if (all.findIndex((other) => other[key] === one[key]) < index)
        context.addIssue({ code: "custom", path: [index, key], message: `another entry has this ${key}` });
    });
  });
}

export const projectEquipment = {
  workspaces: mapOf(NAME, NAME_RULE, workspace).optional(),
  volumes: mapOf(NAME, NAME_RULE, volume).optional(),
  mcp_servers: mapOf(NAME, NAME_RULE, mcpServer).optional(),
};

/** `Name <address>` is short for a map. */
const author = z.preprocess(
  (given) => {
    const [, name, email] = /^(.*?)\s*<(.*)>$/.exec(typeof given === "string" ? given.trim() : "") ?? [];
    return email ? { name, email } : given;
  },
  z
    .custom((given) => typeof given !== "string", 'must be a name and an address, as in "Bot <bot@example.com>"')
    .pipe(
      section({
        name: filled.regex(/^[^<>\n]+$/, "must be a name"),
        email: filled.regex(/^[^<>\s]+@[^<>\s]+$/, "must be an e-mail address"),
      }),
    ),
);

const publish = section(
  {
    branches: z.preprocess((given) => (typeof given === "string" ? [given] : given), list(filled)).default(["agent/*"]),
    approval: word("required", "first", "none").default("required"),
    protect: globs.default([".github/**"]),
    forge: word("github", "gitlab", "gitea", "git").optional(),
    api: httpUrl.optional(),
    url: filled.optional(),
    token: text.optional(),
    app: app.optional(),
    author: author.optional(),
    signing_key: filled.optional(),
    max_files: number(1, 1_000_000).default(1000),
    max_bytes: size.default("50m"),
    max_publications: number(1, 100_000).default(100),
  },
  {
    rules: [
      notBoth("token", "app"),
      {
        holds: ({ signing_key, author: who }) => signing_key === undefined || who !== undefined,
        message: "needs an author, whose address the forge knows as the key's",
        at: "signing_key",
      },
    ],
  },
);
export type PublishSpec = z.output<typeof publish>;

export const agentEquipment = {
  publish: publish.optional().meta({ keepsNull: true }),
  workspace: workspace.optional(),
  volumes: distinct(mount, "target").optional(),
  mcp_servers: distinct(
    mcpServer.refine((server) => server.name !== undefined, { error: "is required", path: ["name"] }),
    "name",
  ).optional(),
  skills: distinct(skill, "name").optional(),
};

export type WorkspaceSpec = z.output<typeof workspace>;
export type RepositorySpec = z.output<typeof repository>;
export type AppSpec = z.output<typeof app>;
export type SkillSpec = z.output<typeof skill>;
export type McpServerSpec = z.output<typeof mcpServer>;
