// `policies` and `policy`, which other runners' files have. They become an agent's `sandbox` and `network`.

import type * as z from "zod";
import { didYouMean, isObject, type Json, type JsonObject } from "../../guest/support/index.js";
import { parseTarget } from "./allow-list.js";
import type { ComposeDocument, Path } from "./document.js";
import { durationOrNever, exactlyOne, filled, list, number, section, UNSUPPORTED, word } from "./fields.js";
import { reportIssues } from "./issues.js";

/** There, a star stands for exactly one label. */
const entryHost = (host: string): string => (host.includes(":") ? `[${host}]` : host.replace(/^\*\./, "?."));

const port = number(1, 65_535);
const allowance = section(
  {
    host: filled.refine(
      (host) => parseTarget(entryHost(host)) !== undefined,
      `a range, or a * after the first label, ${UNSUPPORTED}: list each name or address, or use *.example.com`,
    ),
    port: port.optional(),
    ports: list(port).optional(),
  },
  { unsupported: ["allowed_ips"], switchable: ["allowed_ips"], rules: [exactlyOne("port", "ports")] },
);

const network = section(
  { default: word("allow-all", "deny-all").default("allow-all"), allow: list(allowance).optional() },
  { unsupported: ["deny"], switchable: ["deny"] },
);

export const policy = section({
  idle_timeout: durationOrNever.optional(),
  stopped_runtime_policy: word("remove", "retain").optional(),
  network: network.optional(),
});

/** An allowance narrows nothing where all is allowed. */
function networkOf({ default: usual, allow = [] }: z.output<typeof network>): Json | undefined {
  if (usual === "allow-all") return undefined;
  const entries = allow.flatMap(({ host, port: one, ports = [one] }) =>
    ports.map((each) => `${entryHost(host)}:${each}`),
  );
  return entries.length > 0 ? { allow: entries } : "none";
}

function applyPolicy(document: ComposeDocument, agent: JsonObject, path: Path): void {
  const all = isObject(document.value.policies) ? document.value.policies : {};
  const key = agent.policy == null ? "sandbox" : "policy";
  const given = agent[key];
  const name = key === "policy" && typeof given === "string" ? given : undefined;
  if (key === "policy" && agent.sandbox != null) document.add([...path, key], "cannot stand beside sandbox");
  delete agent.policy;
  delete agent.sandbox;
  if (given == null) return;
  if (name !== undefined && !Object.hasOwn(all, name))
    return void document.add(
      [...path, key],
      `the project's policies have no "${name}".${didYouMean(name, Object.keys(all))}`,
    );
  const { data, error } = policy.safeParse(name === undefined ? given : all[name]);
  if (error) return void reportIssues(document, error, name === undefined ? [...path, key] : ["policies", name]);
  const { network: declared, ...sandbox } = data;
  agent.sandbox = sandbox as JsonObject;
  if (declared && agent.network != null)
    document.add([...path, "network"], `cannot stand beside the network of its ${key}`);
  const limited = declared && networkOf(declared);
  if (limited) agent.network = limited;
}

export function resolvePolicies(document: ComposeDocument): void {
  const { agents } = document.value;
  for (const [name, agent] of Object.entries(isObject(agents) ? agents : {}))
    if (isObject(agent)) applyPolicy(document, agent, ["agents", name]);
}
