// What GitHub, GitLab and Gitea have in common. Times are in milliseconds.

import { clip, EXIT, oneLine, UserError } from "../../guest/support/index.js";
import { FORBIDDEN_TOKEN, REFUSED_TOKEN } from "../workspaces/fetch-source.js";

export type ForgeName = "github" | "gitlab" | "gitea";

export interface User {
  id: number;
  name: string;
}

/** An issue or a pull request. On GitLab both can have one number. */
export interface Place {
  on: "issue" | "pull";
  number: number;
}

export interface PullText {
  title: string;
  body: string;
}

export interface Issue extends PullText {
  number: number;
  url: string;
  author: User;
  isOpen: boolean;
  labels: string[];
  createdAt: number;
  updatedAt: number;
}

export interface Pull extends Issue {
  isMerged: boolean;
  isDraft: boolean;
  /** Its branch is in another repository. */
  isFork: boolean;
  branch: string;
  commit: string;
  /** The branch that it is to be merged into. */
  base: string;
  /** The ref by which git can fetch its commits, also once its branch is gone. */
  ref: string;
}

/** A comment, a comment on a line, or a review's own words. */
export interface Remark {
  /** Its kind and the forge's number for it, such as `comment-12` or `inline-7`. */
  id: string;
  url: string;
  body: string;
  author: User;
  at: number;
  /** This is the same for all remarks of one thread. Where it is absent, no reply can be placed below it. */
  thread?: string;
  path?: string;
  line?: number;
  /** Its line is one that the pull request removes. */
  isOnRemoved?: boolean;
  /** The part of the diff that ends at its line. */
  diff?: string;
  verdict?: "approved" | "changes_requested";
  /** Who has resolved its thread. */
  resolvedBy?: User;
}

/** A comment on a line of a pull request's diff. A line that stays has both numbers. */
export interface LineComment {
  path: string;
  oldPath: string;
  line?: number;
  oldLine?: number;
  body: string;
}

export interface Status {
  name: string;
  state: "pending" | "success" | "failure" | "error";
  description: string;
}

export interface Check {
  name: string;
  state: "passed" | "failed" | "pending" | "skipped";
  description: string;
  url: string | null;
  /** The forge's own CI knows its log by this. */
  job?: string;
}

export interface Deed {
  by: User;
  at: number;
}

export interface IssueHistory {
  /** Each time that a label was added, oldest first. */
  labelled: (Deed & { id: number; label: string })[];
  /** The edits of its title and its description, as far as the forge shows them. */
  edits: Deed[];
}

/** The service that hosts one repository. */
export interface Forge {
  /** This is counted in characters. */
  readonly most: { title: number; body: number };
  /** Its history of an issue has the edits of the description too. */
  readonly showsAllEdits: boolean;
  /** A comment on a line can offer a replacement for it. */
  readonly hasSuggestions: boolean;
  /** Resolving a thread changes no time. So open threads of ours are read again after this long. */
  readonly threadsMs: number;

  /** Resolves to the pull requests from a branch of this very repository. Closed ones may be among them. */
  pullsOf(branch: string): Promise<Pull[]>;
  open(branch: string, base: string, text: PullText, draft: boolean): Promise<Pull>;
  /** Whether it is a draft stays as people have set it. */
  update(pull: Pull, text: Partial<PullText>): Promise<unknown>;

  /** Resolves to the open ones. A forge that does not know the label may give them all. */
  issuesWith(label: string): Promise<Issue[]>;
  openPulls(): Promise<Pull[]>;
  issue(number: number): Promise<Issue | undefined>;
  pull(number: number): Promise<Pull | undefined>;
  historyOf(issue: Issue): Promise<IssueHistory>;
  tipOf(branch: string): Promise<string | undefined>;
  /** Resolves to the latest result of each. */
  checksOf(commit: string): Promise<Check[]>;
  /** Resolves to the end of its log, if the forge has one. */
  logOf(job: string, commit: string): Promise<string | undefined>;
  /** Says whether somebody has write access. */
  isMember(user: User): Promise<boolean>;

  placeOf(number: number, on: Place["on"] | undefined): Promise<Place>;
  comments(place: Place): Promise<Remark[]>;
  /** Resolves to those remarks on a pull request that are not among its `comments`. */
  reviews(number: number): Promise<Remark[]>;
  /** Resolves to a way to tell the token's own user. */
  self(): Promise<(user: User) => boolean>;
  /** `below` has a `thread`. */
  add(place: Place, body: string, below?: Remark): Promise<Pick<Remark, "id" | "url">>;
  edit(place: Place, comment: Remark, body: string): Promise<unknown>;
  /** It neither approves nor asks for changes. `bodyWith` gets the comments that the forge refuses to place. */
  submit(pull: Pull, comments: LineComment[], bodyWith: (refused: LineComment[]) => string): Promise<unknown>;
  setStatus(pull: Pull, commit: string, status: Status): Promise<unknown>;
}

export interface ForgeAccess {
  /** The API's address, with no slash at its end. */
  api: string;
  /** The repository's path on the server, such as `team/app`. */
  path: string;
  token: string;
  signal: AbortSignal;
  /** By default a rate limit is waited out. */
  failsAtLimit?: boolean;
}

export const numberOf = ({ id }: Pick<Remark, "id">): string => id.replace(/^\w+-/, "");

const HINTS: Record<number, string> = {
  401: REFUSED_TOKEN,
  403: FORBIDDEN_TOKEN,
  404: "has no such thing, or does not let the token see it",
  429: "limits the token's requests",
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

/** Returns a handler that turns a reply with one of these statuses into nothing. */
export const unless =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (error instanceof ForgeError && statuses.includes(error.status ?? 0)) return undefined;
    throw error;
  };
