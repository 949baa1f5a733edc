import { cpSync } from "node:fs";
import { join } from "node:path";
import { BASE_IMAGE, dockerAt, startEngine, whyNoEngine } from "../test/rigs/docker-engine.mjs";
import { place, STAND_IN } from "./rig.mjs";

/** Calls `work` with a place on a private Docker engine, and with the settings of an agent that has the stand-in. */
export async function onDocker(files, work) {
  const shared = process.env.TEST_DOCKER_HOST;
  if (!shared && whyNoEngine()) return console.log(`not measured: ${whyNoEngine()}`);
  const engine = shared ? { host: shared } : await startEngine();
  const p = place(files, { DOCKER_HOST: engine.host });
  const docker = dockerAt(engine.host);
  const containers = () => docker.listContainers({ all: true, filters: { label: [`agent-compose.home=${p.home}`] } });
  const mounted = join(p.base, "stand-in");
  cpSync(STAND_IN, join(mounted, "codex"));
  const agent = { image: BASE_IMAGE, volumes: [`${mounted}:/stand-in`], env: { CODEX_BIN: "/stand-in/codex" } };
  let failed = false;
  try {
    await work({ ...p, docker, containers, agent, mounted });
  } catch (error) {
    failed = true;
    console.error(`Its files are kept in ${p.base}`);
    throw error;
  } finally {
    await p.cli("daemon", "stop");
    for (const { Id } of await containers()) await docker.getContainer(Id).remove({ force: true });
    if (!failed) p.remove();
    await engine.remove?.();
  }
}
