import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
export const hasChromium = executablePath !== "";

/** Starts `agent-compose ui` in a world, and resolves to the address that it prints. */
export async function serveUi(w, ...args) {
  return String((await once(w.cli(["ui", "--no-open", ...args]).stdout, "data"))[0]).trim();
}

/** axe-core finds no serious fault, in light or dark, wide or narrow. With `SCREENSHOTS`, a folder, it keeps what it saw. */
async function isAccessible(page) {
  expect.soft(await page.locator("body").innerText(), page.url()).not.toMatch(/undefined|NaN|\[object /);
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 390],
    ["light", 1280],
  ]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    if (process.env.SCREENSHOTS)
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `${Date.now()}-${colorScheme}.png`),
        fullPage: true,
      });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    expect
      .soft(
        serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`)),
        page.url(),
      )
      .toEqual([]);
    expect.soft(await page.evaluate("document.documentElement.scrollWidth"), page.url()).toBeLessThanOrEqual(width);
    const overflows = (sheets) =>
      sheets.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.textContent);
    expect.soft(await page.locator(".sheet:has(> table)").evaluateAll(overflows), page.url()).toEqual([]);
  }
}

/** A page that says yes when asked to confirm. The test fails if it has a script error, or asks for anything elsewhere. */
export async function openPage(url, options = {}) {
  // No name resolves, so the browser itself reaches nothing but the page.
  const browser = await chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  const [faults, asked] = [[], []];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()));
  page.on("dialog", (dialog) => asked.push(dialog.message()) && dialog.accept());
  onTestFinished(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const button = (name) => page.getByRole("button", { name, exact: true });
  return {
    page,
    asked,
    button,
    isAccessible: () => isAccessible(page),
    sees: (text) => page.getByText(text).first().waitFor(),
  };
}
