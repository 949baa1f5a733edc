// The real servers that runs on many machines need. The benchmarks use them too.
import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, copyFileSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { AwsClient } from "aws4fetch";
import Sqlite from "better-sqlite3";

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

const NOBODY = 65_534;

async function serve(name, args, dir, ask, { program = toolPath(name), ...how } = {}) {
  const child = spawn(program, args, { cwd: dir, env: { HOME: dir }, ...how, stdio: ["ignore", "ignore", "pipe"] });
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
  // A test asks far more often than its rate limit allows.
  const args = ["serve", "--listen-http", address, "--visitor-request-limit-exempt-hosts", "127.0.0.1"];
  const kill = await serve("ntfy", args, dir, () => fetch(`http://${address}/v1/health`));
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

export const hasGitea = existsSync(toolPath("gitea")) && process.getuid() === 0;

/** Gitea, with the user `team`, and a `visitor` who may only read. It refuses to run as root, so it runs as nobody, from a copy which that user can read. */
export async function startGitea() {
  const dir = mkdtempSync(join(tmpdir(), "ac-gitea-"));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const settings = `WORK_PATH = ${dir}
    [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nROOT_URL = ${url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\nLFS_START_SERVER = true
    [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n[cron.update_checker]\nENABLED = false
    [webhook]\nALLOWED_HOST_LIST = loopback\n[actions]\nENABLED = true\n[indexer]\nISSUE_INDEXER_TYPE = db\n[api]\nMAX_RESPONSE_ITEMS = 2\n[log]\nLEVEL = error\n`;
  writeFileSync(join(dir, "app.ini"), settings);
  const program = join(dir, "gitea");
  copyFileSync(toolPath("gitea"), program);
  for (const name of ["", "app.ini"]) chownSync(join(dir, name), NOBODY, NOBODY);
  const user = { uid: NOBODY, gid: NOBODY, env: { HOME: dir, PATH: "/usr/bin:/bin", USER: "git" } };
  const config = ["--config", join(dir, "app.ini")];
  const run = (...args) => execFileSync(program, [...config, ...args], { ...user, cwd: dir, encoding: "utf8" });
  run("migrate");
  const tokenOf = (name) => {
    const account = [
      "--username",
      name,
      "--email",
      `${name}@example.invalid`,
      "--random-password",
      "--must-change-password=false",
    ];
    return /[0-9a-f]{40}/.exec(
      run("admin", "user", "create", ...account, "--access-token", "--access-token-scopes", "all"),
    )[0];
  };
  const [token, visitorToken] = ["team", "visitor"].map(tokenOf);
  const scopes = ["--scopes", "write:repository,write:issue,read:user", "--token-name", "narrow", "--raw"];
  const narrowToken = run("admin", "user", "generate-access-token", "--username", "team", ...scopes).trim();
  const kill = await serve("gitea", [...config, "web"], dir, () => fetch(`${url}/api/v1/version`), {
    program,
    ...user,
  });
  const api = async (method, path, body, as = token) => {
    const headers = { authorization: `token ${as}`, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return JSON.parse((await response.text()) || "null");
  };
  return {
    token,
    /** It has only the scopes that the docs ask for. */
    narrowToken,
    visitorToken,
    /** This is for what its API cannot do. */
    sql: (statement) => void new Sqlite(join(dir, "data/gitea.db")).exec(statement).close(),
    api,
    /** A private one. `login` is its address with the token in it, for the test's own git. */
    async repository() {
      const { full_name: path, clone_url: address } = await api("POST", "/user/repos", {
        name: `app-${randomInt(1e9)}`,
        private: true,
        default_branch: "main",
      });
      await api("PUT", `/repos/${path}/collaborators/visitor`, { permission: "read" });
      return {
        url: address,
        visit: (method, rest, body) => api(method, `/repos/${path}${rest}`, body, visitorToken),
        login: address.replace("//", `//team:${token}@`),
        api: (method, rest, body) => api(method, `/repos/${path}${rest}`, body),
      };
    },
    async remove() {
      await kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
