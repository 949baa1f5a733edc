import type { Command } from "commander";
import { driverOf, GUEST_REPOSITORY, imageOf } from "../../daemon/compose/agent-image.js";
import { passedThrough, providerOf } from "../../daemon/compose/exposure.js";
import { findComposeFile } from "../../daemon/compose/find.js";
import type { AgentSpec, ComposeSpec } from "../../daemon/compose/schema.js";
import { loadProject } from "../../daemon/projects/load.js";
import type { Environment } from "../../guest/meter/index.js";
import { ADAPTERS, MOCK, resolveProvider } from "../../guest/providers/index.js";
import { EXIT, messageOf, plural, UserError } from "../../guest/support/index.js";
import { type Finding, findingsText } from "../doctor/finding.js";
import { checkDocker, checkHome, checkNode, checkSqlite } from "../doctor/machine.js";
import { checkCodexSandbox, checkKey, checkProgram } from "../doctor/providers.js";
import type { GlobalOptions } from "../support/command.js";
import { onRun } from "../support/command.js";
import { print, printJson } from "../support/print.js";

export function addDoctorCommand(program: Command): void {
  onRun(
    program
      .command("doctor [provider...]")
      .description("check Node, Docker, the guest image, the home and the providers, and say how to mend each problem"),
    "doctor claude",
    (options: GlobalOptions, providers: string[]) => doctor(providers, options),
  );
}

/** What the compose file here, if there is one, makes use of. */
interface Usage {
  findings: Finding[];
  env: Environment;
  providers?: ComposeSpec["providers"];
  agents: { agent: AgentSpec; provider: string; image?: string; env: Environment; gatewayOnly: boolean }[];
}

export async function doctor(named: string[], options: GlobalOptions): Promise<void> {
  const usage = await readUsage(options.file);
  const [sqlite, docker, providers] = await Promise.all([
    checkSqlite(),
    dockerFindings(usage),
    providerFindings(named, usage),
  ]);
  const findings = [checkNode(), sqlite, checkHome(), ...usage.findings, ...docker, ...providers];
  const problems = findings.filter(({ status }) => status === "problem").length;
  if (options.json) printJson({ ok: problems === 0, findings });
  else print(findingsText(findings));
  if (problems > 0) throw new UserError(`found ${plural(problems, "problem")}`, EXIT.failed);
}

async function readUsage(given: string | undefined): Promise<Usage> {
  const none: Usage = { findings: [], env: process.env, agents: [] };
  let file: string;
  try {
    file = findComposeFile(given);
  } catch (error) {
    if (given) throw error;
    return none;
  }
  try {
    const { project, env } = await loadProject(file);
    const { spec } = project;
    const settings = { defaultImage: env.DEFAULT_IMAGE || undefined };
    const agents = Object.values(spec.agents)
      .filter(({ enabled }) => enabled)
      .map((agent) => {
        const provider = providerOf(spec, agent);
        const declared = Object.entries({ ...spec.variables, ...agent.env }).map(([name, { value }]) => [name, value]);
        return {
          agent,
          provider,
          image: driverOf(agent, settings) === "docker" ? imageOf(agent, settings) : undefined,
          env: { ...env, ...Object.fromEntries(declared) },
          gatewayOnly: !passedThrough(spec, agent).includes(provider),
        };
      });
    return {
      findings: [{ check: "compose file", status: "ok", detail: file }],
      env,
      providers: spec.providers,
      agents,
    };
  } catch (error) {
    const fix = "mend what agent-compose config reports";
    return { ...none, findings: [{ check: "compose file", status: "problem", detail: messageOf(error), fix }] };
  }
}

function dockerFindings({ agents }: Usage): Promise<Finding[]> {
  const images = new Map<string, { providers: string[]; built: boolean }>();
  for (const { agent, provider, image } of agents) {
    if (!image) continue;
    const use = images.get(image) ?? { providers: [], built: false };
    images.set(image, {
      providers: [...use.providers, provider],
      built: use.built || Boolean(agent.build),
    });
  }
  const needed = images.size > 0;
  if (agents.length === 0) images.set(`${GUEST_REPOSITORY}:latest`, { providers: [], built: true });
  return checkDocker(images, needed);
}

async function providerFindings(named: string[], { agents, env, providers = {} }: Usage): Promise<Finding[]> {
  const asked = named.length > 0 ? named : [...Object.keys(ADAPTERS), ...Object.keys(providers)];
  const names = new Set(asked.map((name) => resolveProvider(name, providers).provider));
  names.delete(MOCK);
  const checks = [...names].map(async (provider) => {
    const users = agents.filter((agent) => agent.provider === provider);
    const onHost = named.length > 0 || users.some(({ image }) => !image);
    const settings = resolveProvider(provider, providers);
    const program = await checkProgram(settings, onHost);
    const hasSandbox = provider === "codex" && (program.status === "ok" || program.status === "warning");
    const own = [program, ...(hasSandbox ? [checkCodexSandbox(settings, onHost || agents.length === 0)] : [])];
    if (users.length === 0) {
      const matters = onHost || program.status !== "absent";
      return [...own, ...(matters ? checkKey(provider, env, { needed: onHost, gatewayOnly: false }) : [])];
    }
    // Agents can have keys of their own, so one that has a problem stands for all.
    const keys = users.flatMap((user) => checkKey(provider, user.env, { needed: true, gatewayOnly: user.gatewayOnly }));
    const problems = keys.filter(({ status }) => status === "problem");
    return [...own, ...(problems.length > 0 ? problems : keys).slice(0, 1)];
  });
  return (await Promise.all(checks)).flat();
}
