/** @jsxImportSource preact */
import { render, type VNode } from "preact";
import type { Snapshot } from "../shapes.js";
import { addressNow, partsOf } from "./address.js";
import { Home } from "./home.js";
import { Job, Jobs } from "./jobs.js";
import { Problem } from "./parts.js";
import { Projects } from "./projects.js";
import { Pulls } from "./pulls.js";
import { LiveRun, Run } from "./run.js";
import { Runs } from "./runs.js";
import { isShared, takeToken } from "./server.js";
import { Session } from "./session.js";
import { Transcript } from "./transcript.js";

const stored = document.getElementById("snapshot")?.textContent;
const snapshot: Snapshot | undefined = stored ? JSON.parse(stored) : undefined;
const { style } = document.documentElement;

const SECTIONS = { "/": "Needs you", "/runs": "Runs", "/projects": "Projects" };

const ROUTES: Record<string, (...parts: string[]) => VNode> = {
  "/": () => <Home />,
  "/runs": () => <Runs />,
  "/runs/:run": (runId) => <LiveRun key={runId} runId={runId} />,
  "/runs/:run/calls/:call": (runId, index) => <Transcript key={`${runId} ${index}`} {...{ runId, index }} />,
  "/projects": () => <Projects />,
  "/projects/:project/pulls": (project) => <Pulls key={project} project={project} />,
  "/projects/:project/jobs": (project) => <Jobs key={project} project={project} />,
  "/projects/:project/jobs/:job": (project, id) => <Job key={id} {...{ project, id }} />,
};

function routed(): VNode {
  for (const [route, page] of Object.entries(ROUTES)) {
    const parts = partsOf(route);
    if (parts) return page(...parts);
  }
  return <Problem text="There is no such page." />;
}

function switchTheme(): void {
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}

function Page(): VNode {
  const section = `/${addressNow().path.split("/")[1]}`;
  return (
    <>
      <nav aria-label="Pages">
        <strong>agent-compose</strong>
        {!snapshot &&
          Object.entries(SECTIONS).map(([path, title]) => (
            <a key={path} href={`#${path}`} aria-current={section === path ? "page" : undefined}>
              {title}
            </a>
          ))}
        <button type="button" onClick={switchTheme}>
          Light or dark
        </button>
      </nav>
      <main>
        {snapshot ? <Run reply={snapshot} report={snapshot} /> : isShared ? <Session>{routed()}</Session> : routed()}
      </main>
    </>
  );
}

function show(): void {
  if (!snapshot && !isShared) takeToken();
  if (!snapshot && !partsOf("/runs/:run")) document.title = "agent-compose";
  render(<Page />, document.getElementById("page") as HTMLElement);
}

addEventListener("hashchange", show);
show();
style.colorScheme = localStorage.getItem("theme") ?? "";
