import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../../../guest/support/files.js";
import { sha256 } from "../../../guest/support/index.js";
import { serve } from "../../../test/rigs/model-server.js";
import { dockerHostIn, proxiesIn } from "../../support/docker-config.js";
import { DockerEngine } from "./engine.js";
import { Images } from "./images.js";
import { loginFor } from "./registry-login.js";

const HELPER = `#!/bin/sh
read -r server
case $server in
  helped.example) echo '{"Username": "robot", "Secret": "from-helper"}' ;;
  https://index.docker.io/v1/) echo '{"Username": "<token>", "Secret": "refresh"}' ;;
  *) echo "credentials not found in native keychain"; exit 1 ;;
esac`;

function user(config) {
  const HOME = mkdtempSync(join(tmpdir(), "ac-docker-user-"));
  onTestFinished(() => rmSync(HOME, { recursive: true }));
  writeFiles(HOME, {
    ".docker/config.json": config,
    [`.docker/contexts/meta/${sha256("colima")}/meta.json`]: {
      Name: "colima",
      Endpoints: { docker: { Host: "unix:///colima.sock" } },
    },
    "docker-credential-made-up": HELPER,
  });
  chmodSync(join(HOME, "docker-credential-made-up"), 0o755);
  return { HOME, PATH: HOME };
}

test("the engine is DOCKER_HOST's, else the context's, else the first usual socket", () => {
  const env = { ...user({ currentContext: "colima" }), XDG_RUNTIME_DIR: "/run/user/7" };
  const hostWith = (more, ...sockets) => dockerHostIn({ ...env, ...more }, (path) => sockets.includes(path));
  const podman = "/run/user/7/podman/podman.sock";
  expect(hostWith({ DOCKER_HOST: "unix:///own.sock", DOCKER_CONTEXT: "colima" })).toBe("unix:///own.sock");
  expect(hostWith({}, podman)).toBe("unix:///colima.sock");
  expect(hostWith({ DOCKER_CONTEXT: "default" }, podman)).toBe(`unix://${podman}`);
  expect(hostWith({ DOCKER_CONTEXT: "default" }, podman, "/var/run/docker.sock")).toBeUndefined();
  expect(() => hostWith({ DOCKER_CONTEXT: "gone" })).toThrow('no context "gone"');
});

test("the proxies are those listed for the engine, else the default ones", () => {
  const env = user({
    proxies: { default: { httpProxy: "usual", noProxy: "" }, "tcp://far:2376": { ALLProxy: "own" } },
  });
  expect(proxiesIn(env)).toEqual({ HTTP_PROXY: "usual", http_proxy: "usual" });
  expect(proxiesIn(env, "tcp://far:2376?certs=x")).toEqual({ ALL_PROXY: "own", all_proxy: "own" });
});

const auths = { "https://filed.example:5000/v2/": { auth: btoa("me:pass:word") } };

test.each([
  [{ auths }, "filed.example:5000/team/app:1", { username: "me", password: "pass:word" }],
  [{ auths }, "filed.example/app", undefined],
  [
    { auths, credHelpers: { "helped.example": "made-up" } },
    "helped.example/app",
    { username: "robot", password: "from-helper" },
  ],
  [{ credsStore: "made-up" }, "team/app", { identitytoken: "refresh" }],
  [{ credsStore: "made-up" }, "other.example/app", undefined],
])("with %j, the login for %s", async (config, image, login) => {
  expect(await loginFor(image, user(config))).toEqual(login && expect.objectContaining(login));
});

test("a pull sends the login, and reads Docker 29's progress and errors", async () => {
  const server = createServer(({ headers }, response) => {
    const { password } = JSON.parse(Buffer.from(headers["x-registry-auth"] ?? "e30", "base64url"));
    const events = password
      ? [
          { id: "ab", status: "Downloading", progressDetail: { current: 1, total: 9 } },
          { id: "ab", status: "Pull complete", progressDetail: {} },
        ]
      : [{ errorDetail: { message: "pull access denied" } }];
    response.end(events.map((event) => `${JSON.stringify(event)}\r\n`).join(""));
  });
  const engine = new DockerEngine(`tcp://127.0.0.1:${await serve(server)}`);
  const lines = [];
  const pull = (config) =>
    new Images(engine, user(config), {}, (line) => lines.push(line)).refresh("filed.example:5000/app");
  await pull({ auths });
  expect(lines).toEqual(["Pulling filed.example:5000/app", "ab Pull complete"]);
  await expect(pull({ credsStore: "absent" })).rejects.toThrow(
    /pull access denied .*docker-credential-absent is not on the PATH/,
  );
});
