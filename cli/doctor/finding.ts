import { oneLine } from "../../guest/support/index.js";

/** `problem` keeps something that is in use from working. `absent` is missing, but nothing here needs it. */
export interface Finding {
  check: string;
  status: "ok" | "warning" | "problem" | "absent";
  detail: string;
  fix?: string;
}

export const lacking = (needed: boolean): Finding["status"] => (needed ? "problem" : "absent");

export function findingsText(findings: Finding[]): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const line = (status: string, check: string, text: string): string =>
    `${status.padEnd(9)}${check.padEnd(width)}  ${oneLine(text)}`;
  return findings
    .flatMap(({ status, check, detail, fix }) => [
      line(status, check, detail),
      ...(fix ? [line("", "", `fix: ${fix}`)] : []),
    ])
    .join("\n");
}
