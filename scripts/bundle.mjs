// How source becomes files in dist/. Paths are relative to the package.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

export const manifest = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));

/** The folders of the packages that have gone into a bundle. */
const bundled = new Set();

export async function recorded(options) {
  const { metafile } = await build({ bundle: true, metafile: true, logLevel: "warning", ...options });
  for (const { inputs } of Object.values(metafile.outputs)) {
    for (const input of Object.keys(inputs)) {
      const [folder] = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input) ?? [];
      if (folder) bundled.add(folder);
    }
  }
}

/** `guestBundle` is the way from the output to dist/guest. */
export function bundle(guestBundle, { define, ...options }) {
  return recorded({
    platform: "node",
    // Some functions are sent into QuickJS as their own text, so nothing may be rewritten to use a helper.
    target: "node20",
    format: "esm",
    splitting: true,
    minifyWhitespace: true,
    sourcemap: true,
    sourcesContent: false,
    legalComments: "none",
    mainFields: ["module", "main"],
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
    define: { GUEST_BUNDLE: JSON.stringify(guestBundle), PACKAGE_VERSION: JSON.stringify(manifest.version), ...define },
    ...options,
  });
}

/** The packages that have been bundled so far, as CycloneDX, which scanners of vulnerabilities and licences read. */
export function billOfMaterials() {
  const components = [...bundled].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const purl = `pkg:npm/${name.replace("@", "%40")}@${version}`;
    return [purl, { type: "library", name, version, purl, licenses: license && [{ expression: license }] }];
  });
  return { bomFormat: "CycloneDX", specVersion: "1.5", version: 1, components: [...new Map(components).values()] };
}

/** The licence of each package that has been bundled so far. */
export function notices() {
  const sections = [...bundled].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    return [
      `# ${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(join(folder, file), "utf8").trim()),
    ].join("\n\n");
  });
  return `${[...new Set(sections)].join("\n\n\n")}\n`;
}
