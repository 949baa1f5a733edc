type Environment = Record<string, string | undefined>;

export const OPENAI_BASE_URL = "https://api.openai.com/v1";

/** The key and endpoint for the OpenAI protocol that an environment holds. */
export function openAiAccess(env: Environment): { key?: string; baseUrl?: string } {
  const endpoint = env.LLM_API_ENDPOINT?.trim() || env.OPENAI_BASE_URL?.trim();
  return {
    key: env.LLM_API_KEY?.trim() || env.OPENAI_API_KEY?.trim() || env.CODEX_API_KEY?.trim() || undefined,
    baseUrl: endpoint ? baseUrlOf(endpoint) : undefined,
  };
}

/** People give a bare host, a base URL, or the URL of a route. */
function baseUrlOf(endpoint: string): string {
  const base = endpoint.replace(/\/+$/, "").replace(/\/(responses|chat\/completions)$/, "");
  return /^https?:\/\/[^/]+$/i.test(base) ? `${base}/v1` : base;
}
