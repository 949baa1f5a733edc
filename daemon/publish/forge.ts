import { clip, EXIT, oneLine, UserError } from "../../guest/support/index.js";
import type { CommentRequest } from "../../guest/workflow/index.js";
import { FORBIDDEN_TOKEN, REFUSED_TOKEN } from "../workspaces/fetch-source.js";

export type ForgeName = "github" | "gitlab" | "gitea";

export interface PullText {
  title: string;
  body: string;
}

export interface Pull extends PullText {
  number: number;
  url: string;
  isOpen: boolean;
  commit: string;
  /** The ref by which git can fetch its commits, also once its branch is gone. */
  ref: string;
}

export interface ForgeComment {
  id: number;
  url: string;
  body: string;
}

/** The comments of one issue or pull request. */
export interface Thread {
  /** Resolves to the comments that the token's own user wrote. */
  own(): Promise<ForgeComment[]>;
  add(body: string): Promise<ForgeComment>;
  edit(comment: ForgeComment, body: string): Promise<unknown>;
}

/** The service that hosts one repository. */
export interface Forge {
  /** This is counted in characters. */
  readonly most: { title: number; body: number };
  /** Resolves to the pull requests from a branch of this very repository. Closed ones may be among them. */
  pullsOf(branch: string): Promise<Pull[]>;
  open(branch: string, base: string, text: PullText, draft: boolean): Promise<Pull>;
  /** Whether it is a draft stays as people have set it. */
  update(pull: Pull, text: Partial<PullText>): Promise<unknown>;
  thread(number: number, on: CommentRequest["on"]): Promise<Thread>;
}

export interface ForgeAccess {
  /** The API's address, with no slash at its end. */
  api: string;
  /** The repository's path on the server, such as `team/app`. */
  path: string;
  token: string;
  signal: AbortSignal;
}

export const MAX_RATE_WAIT_S = 900;
export const MAX_RATE_WAITS = 3;
export const REQUEST_WAIT_MS = 60_000;

const HINTS: Record<number, string> = {
  401: REFUSED_TOKEN,
  403: FORBIDDEN_TOKEN,
  404: "has no such thing, or does not let the token see it",
};

export class ForgeError extends UserError {
  constructor(
    api: string,
    readonly status: number | undefined,
    said: string,
  ) {
    const hint = HINTS[status ?? 0] ?? `answered ${status}`;
    super(
      `the forge at ${new URL(api).origin} ${status ? hint : "does not answer"}: ${clip(oneLine(said), 500)}`,
      EXIT.failed,
    );
  }
}
