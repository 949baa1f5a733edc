import { homedir } from "node:os";
import { join } from "node:path";
import { type Environment, hasReseller } from "../../meter/index.js";
import { setting } from "../../support/environment.js";
import type { SandboxSettings } from "../../support/index.js";
import { didYouMean } from "../../support/suggest.js";
import type { Program, UnknownModel } from "../adapter.js";
import { servicesFor } from "../variables.js";
import { anyHolds } from "./common.js";

const CATALOGUE_WAIT_MS = 20_000;
const catalogues = new Map<string, Promise<string[] | undefined>>();

/**
 * Checks names against `codex debug models`. A name is never rewritten. Nothing is refused where Codex is pointed at
 * another server, which has names of its own, or where the list cannot be had, which `warn` is told of.
 */
export async function unknownCodexModels(
  models: string[],
  { command, args }: Program,
  warn: (message: string) => void,
  sandbox: SandboxSettings,
): Promise<UnknownModel[]> {
  // A wrapper such as npx, or a profile, may lead anywhere.
  if (models.length === 0 || args?.length || hasCustomEndpoint(sandbox)) return [];

  if (!catalogues.has(command)) catalogues.set(command, readCatalogue(command));
  const known = await catalogues.get(command);
  if (!known) warn(`"${command} debug models" gave no list, so the names of Codex models are not checked`);
  if (!known?.length) return [];
  return [...new Set(models)]
    .filter((model) => !known.includes(model))
    .map((model) => {
      const typed = model.toLowerCase();
      const suggestion =
        known.find((name) => name === `gpt-${typed}`) ??
        known.find((name) => name.endsWith(typed)) ??
        /"(.*)"/.exec(didYouMean(model, known))?.[1];
      const hint = suggestion ? ` Did you mean "${suggestion}"?` : "";
      return {
        model,
        suggestion,
        known,
        message: `Codex has no model "${model}".${hint} It knows: ${known.join(", ")}`,
      };
    });
}

function hasCustomEndpoint(sandbox: SandboxSettings): boolean {
  const services = servicesFor(sandbox);
  return services.openai || sandbox.id ? hasReseller(services) : configNamesEndpoint(process.env);
}

export const codexHome = (env: Environment): string => env.CODEX_HOME || join(env.HOME || homedir(), ".codex");

export function configNamesEndpoint(env: Environment): boolean {
  return anyHolds([join(codexHome(env), "config.toml")], /^\s*(model_provider|openai_base_url)\s*=(?!\s*"openai")/m);
}

async function readCatalogue(command: string): Promise<string[] | undefined> {
  const { execa } = await import("execa");
  const ask = () => execa(command, ["debug", "models"], { stdin: "ignore", timeout: CATALOGUE_WAIT_MS });
  try {
    const text = setting("CODEX_WORKFLOWS_MODEL_CATALOG") ?? (await ask()).stdout;
    const { models }: { models: { slug: string }[] } = JSON.parse(text);
    return models.map(({ slug }) => slug).sort();
  } catch {
    return undefined;
  }
}
