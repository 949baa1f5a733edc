import { isObject } from "../support/json.js";

/** The result of a built-in review or of a Codex Workflows file. A script of one's own may return it too. */
export const REVIEW_FORMAT = "agent-compose.review.v1";

export const SEVERITIES = ["blocker", "high", "medium", "low"] as const;
export const VERDICTS = ["confirmed", "false-positive", "needs-human-review"] as const;

export function isReview(value: unknown): boolean {
  return isObject(value) && value.format === REVIEW_FORMAT;
}

/** The key of the state that lists the ids of dismissed findings. */
export const DISMISSED_KEY = "review.dismissed";

export const dismissedIn = (text: string | undefined): string[] => [JSON.parse(text ?? "[]")].flat();

/** Takes and gives JSON text. */
export function withDismissed(before: string | undefined, id: string, isUndone: boolean = false): string {
  return JSON.stringify([...dismissedIn(before).filter((one) => one !== id), ...(isUndone ? [] : [id])]);
}
