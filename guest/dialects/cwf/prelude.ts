import type { Json, JsonObject } from "../../support/json.js";
import type { CallFacts, Kernel, ScriptRunner } from "../../workflow/script/kernel.js";
import type { AgentDefinition, CwfDefinition } from "./definition.js";

export type CwfConfig = { format: string; schema: JsonObject; replySchema: JsonObject };

interface Finding {
  verdict: "confirmed" | "false-positive" | "needs-human-review";
  severity: string;
  summary: string;
  confidence: number;
  evidence: string[];
  repro?: string;
  details?: string;
  agentId: string;
  phaseId: string;
  model?: string;
}

type Phase = CwfDefinition["phases"][number];

/** Runs a definition's phases. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function cwfPrelude(kernel: Kernel, { format, schema, replySchema }: CwfConfig): ScriptRunner {
  const PERMISSIONS = { "read-only": "read-only", "workspace-write": "workspace-write", "danger-full-access": "full" };
  const RULES = `Answer with JSON only, in this shape:
{"findings": [{"verdict": "confirmed" | "false-positive" | "needs-human-review", "severity": "blocker" | "high" | "medium" | "low", "summary": "…", "confidence": 0 to 1, "evidence": ["file:line and what is there"], "repro": "optional", "details": "optional"}]}
Report only what you have seen for yourself. Mark what you doubt as "needs-human-review". With nothing to report or to verify, answer {"findings": []}.`;
  const pretty = (value: unknown): string => JSON.stringify(value, null, 2);

  const poolOf = ({ contextFrom: from }: AgentDefinition, found: Finding[]): Finding[] =>
    found.filter(
      ({ phaseId, verdict }) => from?.phaseIds.includes(phaseId) && (from.verdicts?.includes(verdict) ?? true),
    );

  const shareOf = (agent: AgentDefinition, position: number, phase: Phase, pool: Finding[]): Finding[] => {
    const { mode, maxFindings } = agent.contextFrom ?? {};
    const each = maxFindings ?? 1;
    if (mode === "by-index") return pool.slice(position * each, (position + 1) * each);
    const mine = mode === "round-robin" ? pool.filter((_one, index) => index % phase.agents.length === position) : pool;
    return mine.slice(0, maxFindings);
  };

  const contextOf = (share: Finding[]): string => {
    if (share.length === 0) return "No finding of the earlier phases matched your share.";
    const findings = share.map(({ agentId, phaseId, model, ...finding }, index) => ({
      source: { index: index + 1, phaseId, agentId },
      ...finding,
    }));
    return `Findings of the earlier phases:\n${pretty({ findings })}`;
  };

  const simulated = ({ durationMs = 700, expectedTokens, expectedTools }: AgentDefinition, id: string): object => {
    const summary = `[mock] ${id} was only simulated, and inspected nothing.`;
    return {
      text: JSON.stringify({
        findings: [{ verdict: "needs-human-review", severity: "medium", confidence: 0.35, summary }],
      }),
      delayMs: Math.max(durationMs, 25),
      tokens: expectedTokens ?? 92_000 + 2100 * id.length,
      tools: expectedTools ?? 60 + (id.length % 40),
    };
  };

  /** Each claim once: the latest word on it stands. */
  const merged = (found: Finding[], refuted: Set<Finding>): (Finding & { foundBy: string[] })[] => {
    const claims = new Map<string, Finding & { foundBy: string[] }>();
    for (const finding of found) {
      const claim = finding.summary.trim().toLowerCase();
      const before = claims.get(claim);
      claims.set(claim, {
        ...finding,
        verdict: refuted.has(finding) ? "false-positive" : finding.verdict,
        repro: finding.repro ?? before?.repro,
        evidence: [...new Set([...(before?.evidence ?? []), ...finding.evidence])],
        foundBy: [...new Set([...(before?.foundBy ?? []), finding.agentId])],
      });
    }
    return [...claims.values()];
  };

  const run = async (definition: CwfDefinition, args: Json): Promise<unknown> => {
    const root = kernel.here();
    const prefix = root.scope.depth === 0 ? "" : `${root.scope.path}/`;
    const found: Finding[] = [];
    const refuted = new Set<Finding>();
    const failedCalls: { call: string; error: string }[] = [];
    let failed = 0;

    const ask = async (phase: Phase, agent: AgentDefinition, share: Finding[]): Promise<Finding[]> => {
      const id = `${phase.id}:${agent.id}`;
      const { name: workflow, version } = definition;
      const prompt = [
        `You are the subagent "${agent.title}" in the phase "${phase.title}" of the workflow "${workflow}".`,
        agent.prompt,
        pretty({ workflow, version, phase: phase.id, agent: agent.id, args }),
        ...(agent.contextFrom ? [contextOf(share)] : []),
        RULES,
      ].join("\n\n");
      const options = {
        schema,
        model: agent.model,
        effort: agent.reasoningEffort,
        permissions: PERMISSIONS[agent.sandbox],
      };
      const traits = { replySchema, repairs: 1, mockReply: simulated(agent, id) };
      const input = kernel.copy({ prompt, options, traits }, "the call") as JsonObject;
      const place = kernel.open(root, id);
      let model: string | undefined;
      const onFacts = (facts: CallFacts): void => {
        model = facts.model;
      };
      const terms = { id: { key: prefix + id, name: agent.id }, onFacts };
      try {
        const naming = { label: `${phase.id}:${agent.title}`, phase: phase.id };
        const reply = (await kernel.within(place, () => kernel.call("agent", input, naming, terms))) as
          | Finding[]
          | { findings: Finding[] };
        const findings = Array.isArray(reply) ? reply : reply.findings;
        const [only, another] = share;
        const refutes = findings.length > 0 && findings.every(({ verdict }) => verdict === "false-positive");
        if (only && !another && refutes) refuted.add(only);
        return findings.map(
          ({ verdict, severity, summary, evidence = [], repro, confidence, details, model: own }) => ({
            ...{ verdict, severity, summary, evidence, repro, confidence, details },
            ...{ agentId: id, phaseId: phase.id, model: own ?? model },
          }),
        );
      } catch (error) {
        const { code, message } = error as Error & { code?: string };
        if (code !== "stopped") failed++;
        failedCalls.push({ call: id, error: message });
        return [];
      } finally {
        kernel.join(root, place);
      }
    };

    for (const phase of definition.phases) {
      kernel.phase(phase.id);
      const pools = phase.agents.map((agent) => poolOf(agent, found));
      const shares = phase.agents.map((agent, position) =>
        shareOf(agent, position, phase, pools[position] as Finding[]),
      );
      const [wanted, given] = [pools, shares].map((lists) => {
        const all = new Set<Finding>();
        for (const list of lists) for (const finding of list) all.add(finding);
        return all.size;
      }) as [number, number];
      if (given < wanted)
        kernel.log(`the agents of ${phase.id} have room for only ${given} of ${wanted} findings`, "warn");
      const answers = await Promise.all(
        phase.agents.map((agent, position) => ask(phase, agent, shares[position] as Finding[])),
      );
      for (const findings of answers) found.push(...findings);
    }

    const claims = merged(found, refuted);
    const review = {
      format,
      findings: claims.filter(({ verdict }) => verdict !== "false-positive"),
      refuted: claims.filter(({ verdict }) => verdict === "false-positive"),
      failedCalls,
    };
    if (failed === 0) return review;
    if (!prefix) kernel.note("review", review);
    const [{ call, error }] = failedCalls as [(typeof failedCalls)[number]];
    throw Object.assign(new Error(`${failed} of the agents failed. ${call}: ${error}`), { stack: "" });
  };

  return (body, args) => body({ run: (definition: CwfDefinition) => run(definition, (args ?? {}) as Json) });
}
