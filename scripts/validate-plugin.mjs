// `npm run validate:plugin [ROOT]`: checks the plugin's manifests, and that no path of a developer's machine is in it.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import * as z from "zod";

const root = resolve(process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url)));
const read = (file) => readFileSync(join(root, file), "utf8");
const { name, version, license } = JSON.parse(read("package.json"));
const PLUGIN = `plugins/${name}`;
const MARKETPLACES = [".agents/plugins/marketplace.json", ".claude-plugin/marketplace.json"];
const LOCAL_PATH = /(?<![\w}.-])(\/(home|Users|root|tmp|private|var\/folders)\/|[A-Z]:\\)/;

const text = z.string().min(1);
const texts = (...keys) => Object.fromEntries(keys.map((key) => [key, text]));
const inPlugin = (prefix = "") =>
  text.refine((path) => path.startsWith(prefix) && existsSync(join(root, PLUGIN, path.slice(prefix.length))), {
    error: `must be ${prefix}PATH, for a file in the plugin`,
  });
const servers = (prefix, more) =>
  z.object({ [name]: z.object({ command: z.literal("node"), args: z.tuple([inPlugin(prefix)]), ...more }) });
const named = { name: z.literal(name) };
const plugin = {
  ...named,
  version: z.literal(version),
  license: z.literal(license),
  description: text,
  author: z.object(texts("name")),
};
const source = z.literal(`./${PLUGIN}`);

const SHAPES = {
  [MARKETPLACES[0]]: {
    ...named,
    interface: z.object(texts("displayName")),
    plugins: z.tuple([
      z.object({
        ...named,
        source: z.object({ source: z.literal("local"), path: source }),
        policy: z.object({ installation: z.literal("AVAILABLE"), authentication: z.literal("ON_INSTALL") }),
        category: text,
      }),
    ]),
  },
  [MARKETPLACES[1]]: { ...named, owner: z.object(texts("name")), plugins: z.tuple([z.object({ ...named, source })]) },
  [`${PLUGIN}/.codex-plugin/plugin.json`]: {
    ...plugin,
    skills: inPlugin("./"),
    mcpServers: inPlugin("./"),
    interface: z.object({
      ...texts("displayName", "shortDescription", "longDescription", "developerName", "category"),
      capabilities: z.array(text),
      defaultPrompt: z.array(text),
    }),
  },
  [`${PLUGIN}/.mcp.json`]: { mcpServers: servers("", { cwd: z.literal(".") }) },
  [`${PLUGIN}/.claude-plugin/plugin.json`]: { ...plugin, mcpServers: servers(`\${CLAUDE_PLUGIN_ROOT}/`) },
  [`${PLUGIN}/skills/${name}/SKILL.md`]: { ...named, description: text.max(1024) },
  [`${PLUGIN}/skills/${name}/agents/openai.yaml`]: {
    interface: z.object(texts("display_name", "short_description", "brand_color", "default_prompt")),
    policy: z.object({ allow_implicit_invocation: z.boolean() }),
    dependencies: z.object({ tools: z.tuple([z.object({ type: z.literal("mcp"), value: z.literal(name) })]) }),
  },
};

function shapeProblems([file, shape]) {
  try {
    const content = file.endsWith(".md") ? (/^---\r?\n(.*?)\n---/s.exec(read(file))?.[1] ?? "") : read(file);
    const { error } = z.object(shape).safeParse(file.endsWith(".json") ? JSON.parse(content) : parse(content));
    return error?.issues.map(({ path, message }) => `${file}: ${path.join(".")}: ${message}`) ?? [];
  } catch (error) {
    return [`${file}: ${error.message}`];
  }
}

const leaks = (file) =>
  read(file)
    .split("\n")
    .flatMap((line, index) =>
      LOCAL_PATH.test(line) || line.includes(`"${root}/`) ? `${file}:${index + 1}: a local path` : [],
    );

const shipped = [
  ...MARKETPLACES,
  ...readdirSync(join(root, PLUGIN), { recursive: true }).map((file) => join(PLUGIN, file)),
];
const files = shipped.filter((file) => statSync(join(root, file), { throwIfNoEntry: false })?.isFile());
const problems = [...Object.entries(SHAPES).flatMap(shapeProblems), ...files.flatMap(leaks)];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exit(1);
console.log(`The plugin's ${files.length} files are valid.`);
