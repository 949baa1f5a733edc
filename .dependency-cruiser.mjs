// Imports run one way. In each list, a folder may import only those before it.
const LAYERS = {
  guest:
    "support yaml process isolate journal meter code providers executors workflow reviews dialects start supervisor",
  daemon:
    "support compose store gateway workspaces forge publish sandbox notify scheduler jobs subjects projects api worker",
  cli: "support link runs backup workflows doctor planner views compat mcp commands",
};
const TOP = { guest: "cli|daemon|sdk", sdk: "cli|daemon", daemon: "cli|sdk" };

const rule = (name, from, to) => ({ name, severity: "error", from, to });
const layered = Object.entries(LAYERS).flatMap(([top, list]) =>
  list
    .split(" ")
    .map((folder, at, all) =>
      rule(
        "layers",
        { path: `^${top}/${folder}/` },
        { path: `^${top}/`, pathNot: `^${top}/(${all.slice(0, at + 1).join("|")})/` },
      ),
    ),
);
const unlisted = Object.entries(LAYERS).map(([top, list]) =>
  rule("folder-with-no-layer", {}, { path: `^${top}/[^/]+/`, pathNot: `^${top}/(${list.replaceAll(" ", "|")})/` }),
);

export default {
  forbidden: [
    ...Object.entries(TOP).map(([top, above]) => rule("top-folders", { path: `^${top}/` }, { path: `^(${above})/` })),
    ...layered,
    ...unlisted,
    rule("no-circles", {}, { circular: true }),
    { ...rule("no-circles-of-folders", {}, { circular: true }), scope: "folder" },
    // What is loaded together with start-up.ts gets no source map.
    rule("guest-by-its-indexes", { pathNot: "^guest/" }, { path: "^guest/", pathNot: "/(index|start-up)\\.ts$" }),
    rule("runs-in-any-image", { path: "^(guest|sdk)/" }, { path: "node_modules/(better-sqlite3|dockerode|pino)/" }),
    rule(
      "listed-as-a-dependency",
      {},
      { dependencyTypes: ["npm-no-pkg"], dependencyTypesNot: ["npm-peer"], pathNot: "/@types/" },
    ),
  ],
  options: {
    tsPreCompilationDeps: true,
    exclude: "\\.test\\.ts$|^guest/reviews/workflows/",
    doNotFollow: "node_modules",
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
