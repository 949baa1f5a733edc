import { realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { readDotenv } from "../../../daemon/compose/dotenv.js";
import { composeSchema } from "../../../daemon/compose/schema.js";
import { isFile, sha256 } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { api } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import type { Start } from "../../runs/start.js";
import type { GlobalOptions } from "../../support/command.js";
import { warn } from "../../support/print.js";
import { upRequestFor, withBuildOutput } from "../project/up.js";

const AGENT = "sandbox";

/** Deploys a project of one agent, whose workspace is a copy of this folder. It needs no compose file, and writes none. */
export async function sandboxOfFolder(
  { provider, providers }: RunOptions,
  options: GlobalOptions,
): Promise<NonNullable<Start["owner"]>> {
  const dir = realpathSync(process.cwd());
  const name = `try-${basename(dir)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 40)}-${sha256(dir).slice(0, 6)}`;
  const envFiles = [join(dir, ".env")].filter(isFile);
  const env = Object.assign({}, ...envFiles.map(readDotenv), process.env);
  const spec = composeSchema.parse({
    name,
    providers,
    agents: { [AGENT]: { provider, workspace: { provider: "file", path: "." } } },
  });
  const request = upRequestFor(
    { project: { file: join(dir, "agent-compose.yml"), spec, files: {}, envFiles }, env },
    {},
  );
  const { warnings } = await withBuildOutput(options, (onLine) =>
    daemon().follow(api.projects.$post, { json: request }, onLine),
  );
  warnings.forEach(warn);
  return { project: name, agent: AGENT };
}
