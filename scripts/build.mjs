// Builds dist/: the command line and daemon, and dist/guest, the bundle that is mounted into every sandbox.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { pack } from "tar-fs";
import { billOfMaterials, bundle, manifest, notices, recorded } from "./bundle.mjs";
import { sourceHash } from "./setup.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { resolve } = createRequire(import.meta.url);
const peers = Object.keys(manifest.peerDependencies);
/** `dependencies` have native code or files of their own, so they are loaded from where npm put them. All else is bundled. */
const installed = [...Object.keys(manifest.dependencies), ...peers];
/** The SDK's types mention these, so their declarations come along. */
const DECLARED = ["zod", "acorn", "magic-string", "@pydantic/genai-prices"];
const builtFrom = sourceHash();
const writeJson = (path, value) => fs.writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);
const filesIn = (dir) =>
  fs.readdirSync(dir, { recursive: true }).filter((name) => fs.statSync(join(dir, name)).isFile());

/** The package that existing projects install from /opt/agent-compose/npm. It only passes on to the mounted SDK. */
async function writeSdkTarball(path) {
  const dir = fs.mkdtempSync(join(tmpdir(), "agent-compose-sdk-"));
  const exports = { import: "./index.mjs", require: "./index.cjs" };
  writeJson(join(dir, "package.json"), {
    name: "@chaitin-ai/agent-compose-runtime-sdk",
    version: "0.9.0",
    private: true,
    exports,
  });
  fs.writeFileSync(
    join(dir, "index.mjs"),
    'export * from "/opt/agent-compose/sdk.js";\nexport { default } from "/opt/agent-compose/sdk.js";\n',
  );
  fs.writeFileSync(join(dir, "index.cjs"), 'module.exports = require("/opt/agent-compose/sdk.cjs");\n');
  // With no times or owners, the same source gives the same bundle id, and so replaces no container.
  const map = (header) => ({
    ...header,
    name: `package/${header.name}`,
    mtime: new Date(0),
    mode: 0o644,
    uid: 0,
    gid: 0,
  });
  fs.writeFileSync(path, gzipSync(await buffer(pack(dir, { entries: filesIn(dir).sort(), map }))));
  fs.rmSync(dir, { recursive: true });
}

const sdkOfAdk = ({ resolveDir }) =>
  resolveDir === join(process.cwd(), "sdk/adk") ? { path: "./guest/sdk.js", external: true } : undefined;

fs.rmSync("dist", { recursive: true, force: true });
await Promise.all([
  bundle("./guest/", {
    entryPoints: {
      cli: "cli/main.ts",
      publisher: "daemon/publish/host-process.ts",
      "script-worker": "daemon/scheduler/script/script-worker.ts",
    },
    outdir: "dist",
    external: [...installed, "react-devtools-core"],
    define: { "process.env.NODE_ENV": '"production"' },
  }),
  bundle("./", {
    entryPoints: {
      engine: "guest/start/main.ts",
      supervisor: "guest/supervisor/supervisor.ts",
      "after-set-up": "guest/supervisor/after-set-up.ts",
      llm: "guest/providers/llm/direct.ts",
      bridge: "guest/supervisor/bridge.ts",
      "tool-process": "guest/dialects/tools/tool-process.ts",
      "tool-hooks": "guest/dialects/tools/tool-hooks.ts",
      attempt: "guest/executors/temporal/attempt-process.ts",
      worktree: "guest/executors/container/worktree-process.ts",
      reaper: "guest/process/reaper.ts",
      "dry-run": "guest/start/dry-run-process.ts",
      follow: "guest/start/follow-process.ts",
    },
    outdir: "dist/guest",
    external: peers,
  }),
  recorded({
    entryPoints: ["cli/views/web/page/page.tsx", "cli/views/web/page/page.css"],
    outdir: "dist/web",
    minify: true,
    target: ["chrome123", "firefox120", "safari17.5"],
  }),
  // Temporal bundles this once more, for its own sandbox.
  bundle("./", {
    entryPoints: ["guest/executors/temporal/workflows.ts"],
    outfile: "dist/temporal-workflows.mjs",
    splitting: false,
    external: peers,
    banner: {},
  }),
  bundle("./guest/", {
    entryPoints: ["sdk/adk/index.ts"],
    outfile: "dist/adk.mjs",
    splitting: false,
    external: peers,
    // The same SDK as its user's, so that an error is of the class that they test for.
    plugins: [{ name: "sdk", setup: (on) => on.onResolve({ filter: /^\.\.\/index\.js$/ }, sdkOfAdk) }],
  }),
  bundle("./", { entryPoints: { sdk: "sdk/index.ts" }, outdir: "dist/guest", splitting: false }),
  bundle("./", {
    entryPoints: ["sdk/index.ts"],
    outfile: "dist/guest/sdk.cjs",
    format: "cjs",
    splitting: false,
    banner: { js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
    define: { "import.meta.url": "ownUrl" },
  }),
]);
fs.chmodSync("dist/cli.js", 0o755);
fs.writeFileSync("dist/guest/THIRD-PARTY-NOTICES.md", notices());
writeJson("dist/bundled.cdx.json", billOfMaterials());

for (const dir of ["npm", "image"]) fs.mkdirSync(`dist/guest/${dir}`);
fs.copyFileSync(resolve("@jitl/quickjs-ng-wasmfile-release-sync/wasm"), "dist/guest/quickjs.wasm");
fs.cpSync("guest/reviews/workflows", "dist/guest/workflows", { recursive: true });
fs.writeFileSync("dist/guest/ripgreprc", "--sort=path\n"); // See `searchOrder` in Codex's adapter.
fs.cpSync("samples/starter", "dist/starter", { recursive: true });
fs.copyFileSync("Dockerfile", "dist/guest/image/Dockerfile");
await writeSdkTarball("dist/guest/npm/agent-compose-runtime-sdk.tgz");
const { name, version } = manifest;
writeJson("dist/guest/package.json", {
  name,
  version,
  type: "module",
  exports: { import: "./sdk.js", require: "./sdk.cjs" },
});

const hash = createHash("sha256");
for (const file of filesIn("dist/guest").sort()) hash.update(file).update(fs.readFileSync(join("dist/guest", file)));
fs.writeFileSync("dist/guest/bundle-id", `${hash.digest("hex").slice(0, 16)}\n`);

// The SDK's types, once for each kind of module: TypeScript goes by the nearest package.json.
execFileSync("node_modules/.bin/tsc", ["--project", "sdk/tsconfig.json"], { stdio: "inherit" });
fs.cpSync("dist/types/esm", "dist/types/cjs", { recursive: true });
writeJson("dist/types/cjs/package.json", { type: "commonjs" });
for (const folder of DECLARED.map((one) => join("node_modules", one))) {
  const files = filesIn(folder).filter((file) => /^(?!src\/).*(\.d\.[cm]?ts|package\.json)$/.test(file));
  for (const file of files) fs.cpSync(join(folder, file), join("dist/types", folder, file));
}
fs.writeFileSync("dist/source-hash", builtFrom);
