// The real servers that runs on many machines need. The benchmarks use them too.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { AwsClient } from "aws4fetch";

const TOOLS = process.env.TEST_TOOLS ?? join(homedir(), ".cache/agent-compose-test/conda");
export const toolPath = (name) => join(TOOLS, "bin", name);
export const hasServers = ["temporal", "weed"].every((name) => existsSync(toolPath(name)));

/** Below the ports that the system hands out, so that nothing takes it while its server restarts. */
export async function freePort() {
  const server = createServer().listen(randomInt(20_000, 32_000), "127.0.0.1");
  try {
    await once(server, "listening");
    return server.address().port;
  } catch {
    return freePort();
  } finally {
    server.close();
  }
}

/** An address of its own lets a server keep its usual ports. */
const ownLoopback = () => `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(1, 255)}`;

async function serve(name, args, dir, ask) {
  const child = spawn(toolPath(name), args, { cwd: dir, env: { HOME: dir }, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  let said = "";
  child.stderr.on("data", (chunk) => {
    said = (said + chunk).slice(-2000);
  });
  const kill = () => child.kill("SIGKILL") && exited;
  for (const deadline = Date.now() + 120_000; ; await sleep(100)) {
    try {
      await ask();
      return Object.assign(kill, { pid: child.pid });
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await kill();
      throw new Error(`${name} did not start: ${error.message}\n${said}`);
    }
  }
}

/** `fullAt` is the length of history at which it tells a workflow to continue as new. */
export async function startTemporal({ inMemory = false, fullAt } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "ac-temporal-"));
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", `${port}`, "--log-level", "error"];
  if (!inMemory) args.push("--db-filename", join(dir, "temporal.db"));
  if (fullAt) args.push("--dynamic-config-value", `limit.historyCount.suggestContinueAsNew=${fullAt}`);
  const start = () =>
    serve("temporal", args, dir, async () => {
      const connection = await Connection.connect({ address, connectTimeout: 1000 });
      await connection.workflowService.describeNamespace({ namespace: "default" }).finally(() => connection.close());
    });
  let kill = await start();
  const connection = Connection.lazy({ address });
  return {
    address,
    client: new Client({ connection }),
    pid: () => kill.pid,
    async restart() {
      await kill();
      kill = await start();
    },
    async remove() {
      await connection.close();
      await kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

export async function startNtfy() {
  const dir = mkdtempSync(join(tmpdir(), "ac-ntfy-"));
  const address = `127.0.0.1:${await freePort()}`;
  const kill = await serve("ntfy", ["serve", "--listen-http", address], dir, () =>
    fetch(`http://${address}/v1/health`),
  );
  return {
    url: `http://${address}/jobs`,
    async messages() {
      const lines = await (await fetch(`http://${address}/jobs/json?poll=1`)).text();
      return lines
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
    async remove() {
      await kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** SeaweedFS with one bucket. `env` is what leads to it. */
export async function startBucket() {
  const dir = mkdtempSync(join(tmpdir(), "ac-s3-"));
  const ip = ownLoopback();
  const [accessKey, secretKey] = ["made-up", "made-up-secret"];
  const identities = [
    { name: "test", credentials: [{ accessKey, secretKey }], actions: ["Admin", "Read", "Write", "List"] },
  ];
  writeFileSync(join(dir, "s3.json"), JSON.stringify({ identities }));
  const args = ["server", "-s3", "-s3.config=s3.json", `-dir=${dir}`, `-ip=${ip}`, `-ip.bind=${ip}`];
  args.push("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0");
  args.push("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock");
  const endpoint = `http://${ip}:8333`;
  const s3 = new AwsClient({ accessKeyId: accessKey, secretAccessKey: secretKey, service: "s3", retries: 0 });
  const kill = await serve("weed", args, dir, async () => {
    await s3.fetch(`${endpoint}/runs`, { method: "PUT" });
    const { ok, status } = await s3.fetch(`${endpoint}/runs/ready`, { method: "PUT", body: "x".repeat(5000) });
    if (!ok) throw new Error(`it answers ${status}`);
  });
  return {
    env: {
      AWS_ENDPOINT_URL: endpoint,
      AWS_ACCESS_KEY_ID: accessKey,
      AWS_SECRET_ACCESS_KEY: secretKey,
      AGENT_COMPOSE_STORE: "s3://runs/values",
    },
    list: async () => (await s3.fetch(`${endpoint}/runs?list-type=2&prefix=values/`)).text(),
    async remove() {
      await kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
