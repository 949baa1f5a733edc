/** @jsxImportSource preact */
import { render, type VNode } from "preact";
import type { Snapshot } from "../shapes.js";
import { Projects } from "./projects.js";
import { LiveRun, Run } from "./run.js";
import { Runs } from "./runs.js";
import { takeToken } from "./server.js";

const stored = document.getElementById("snapshot")?.textContent;
const snapshot: Snapshot | undefined = stored ? JSON.parse(stored) : undefined;

function switchTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function Page(): VNode {
  const [, section = "runs", runId] = location.hash.split("/");
  const link = (name: string, title: string): VNode => (
    <a href={`#/${name}`} aria-current={section === name ? "page" : undefined}>
      {title}
    </a>
  );
  const live = section === "projects" ? <Projects /> : runId ? <LiveRun key={runId} runId={runId} /> : <Runs />;
  return (
    <>
      <nav aria-label="Pages">
        <strong>agent-compose</strong>
        {!snapshot && [link("runs", "Runs"), link("projects", "Projects")]}
        <button type="button" onClick={switchTheme}>
          Light or dark
        </button>
      </nav>
      <main>{snapshot ? <Run reply={snapshot} details={snapshot.details} /> : live}</main>
    </>
  );
}

function show(): void {
  if (!snapshot) takeToken();
  document.title = "agent-compose";
  render(<Page />, document.getElementById("page") as HTMLElement);
}

addEventListener("hashchange", show);
show();
