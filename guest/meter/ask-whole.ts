import type { Usage } from "../journal/index.js";
import { DEFAULT_BACK_OFF_MS } from "./back-off.js";
import { type Account, exchange, type Metered, type ModelRequest, type Refused } from "./exchange.js";
import { addToHostLedger } from "./ledger.js";
import { loadPricer } from "./prices.js";

const MAX_REPLY_BYTES = 16_000_000;

/** For a request on the host that belongs to no run. */
export function hostAccount(workflow: string): Account {
  return {
    pricer: () => loadPricer(undefined),
    backOffMs: DEFAULT_BACK_OFF_MS,
    record: ({ usage, model = "" }) => usage && addToHostLedger({ workflow, model, usage }),
  };
}

/** Posts JSON to a model, for a reply that is not streamed. */
export async function askWhole(
  { body, headers, ...request }: Omit<ModelRequest, "method" | "body"> & { body: object },
  account: Account,
): Promise<{ text: string; usage?: Usage; refused?: Refused }> {
  const chunks: Buffer[] = [];
  let size = 0;
  let usage: Usage | undefined;
  const record = (metered: Metered): void => {
    usage = metered.usage;
    account.record(metered);
  };
  const write = (chunk: Buffer): undefined => {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) throw new Error("its reply is too large");
    chunks.push(chunk);
  };
  const refused = await exchange(
    {
      ...request,
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: Buffer.from(JSON.stringify(body)),
    },
    { ...account, record },
    { head() {}, write },
  );
  return { text: Buffer.concat(chunks).toString(), usage, refused };
}
