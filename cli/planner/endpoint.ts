import { join } from "node:path";
import { readDotenv } from "../../daemon/compose/dotenv.js";
import { specJsonSchema } from "../../guest/dialects/spec/index.js";
import { askWhole, hostAccount } from "../../guest/meter/index.js";
import { clip, isFile, oneLine, UserError } from "../../guest/support/index.js";
import type { Planner } from "./plan.js";

const PREFIX = "DYNAMIC_WORKFLOWS_LLM_";
const PLACEHOLDER_KEY = "replace-with-your-api-key";
const TIMEOUT_MS = 300_000;

/** Asks an OpenAI-compatible endpoint, named by the environment or by `.env` in `dir`. */
export function endpointPlanner(dir: string, chosenModel?: string): Planner {
  const dotenv = join(dir, ".env");
  const env = { ...(isFile(dotenv) && readDotenv(dotenv)), ...process.env };
  const [key, base, named] = ["API_KEY", "API_BASE", "MODEL"].map((name) => env[PREFIX + name]?.trim() || undefined);
  if (!key || key === PLACEHOLDER_KEY)
    throw new UserError(`the planner has no model: choose a provider with --provider, or set ${PREFIX}API_KEY`);
  const model = (chosenModel ?? named ?? "openai/gpt-4o-mini").replace(/^openai\//, "");
  // Otherwise another service's key would be sent to OpenAI.
  if (!base && model.includes("/"))
    throw new UserError(`${model} is not one of OpenAI's models: set ${PREFIX}API_BASE, or use --provider`);
  const [address = "", query] = (base ?? "https://api.openai.com/v1").split(/\?(.*)/);
  const upstream = { baseUrl: address.replace(/\/+$/, ""), query, key };
  if (!/^https?:/i.test(address) || !URL.canParse(address))
    throw new UserError(`${PREFIX}API_BASE must be an http or https URL`);

  const post = async (body: object): Promise<{ status?: number; text: string }> => {
    const request = { protocol: "openai" as const, upstream, path: "/chat/completions", headers: {}, body };
    const { text, refused } = await askWhole(
      { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) },
      hostAccount("plan"),
    );
    return refused ?? { status: 200, text };
  };
  return async (prompt) => {
    const body = { model, messages: [{ role: "user", content: prompt }] };
    const format = { type: "json_schema", json_schema: { name: "WorkflowSpec", schema: specJsonSchema() } };
    let answer = await post({ ...body, response_format: format });
    // Not every server has structured output, and the prompt holds the schema too.
    if (answer.status === 400 || answer.status === 422) answer = await post(body);
    if (answer.status !== 200)
      throw new Error(`the endpoint answered ${answer.status}: ${clip(oneLine(answer.text), 1000)}`);
    return String(JSON.parse(answer.text).choices?.[0]?.message?.content ?? "");
  };
}
