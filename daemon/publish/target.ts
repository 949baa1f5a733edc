import type { Question } from "../../guest/journal/index.js";
import type { Secrets } from "../../guest/support/index.js";
import type { Place } from "../forge/forge.js";
import type { ForgeChoice } from "../forge/forges.js";
import type { RemoteSource } from "../workspaces/fetch-source.js";
import type { Policy } from "./policy.js";

/** Where comments go. */
export interface CommentTarget extends Omit<ForgeChoice, "url"> {
  remote: RemoteSource;
  /** This tells the publisher's comments from those of another. */
  author: string;
  /** The name of its status on a commit. */
  statusName: string;
  secrets: Secrets;
  signal: AbortSignal;
  records: Records;
  /** The job's subject and its pull request. A comment on either can be answered by the other's number. */
  places?: Place[];
}

/** A change as it would be pushed. `dir` is a repository that has it. */
export interface Proposal {
  commit: string;
  fork: string;
  dir: string;
  hasLfs: boolean;
  /** The number of the branch's open pull request. */
  pull?: number;
}

/** Where changes go, and on whose word. */
export interface PublishTarget extends CommentTarget {
  /** The branch that the workspace follows. Pull requests are made against it, if the remote has it. */
  base?: string;
  /** Folders with objects that a change may lean on. */
  alternates: string[];
  shallow?: string;
  /** A folder for a repository of the publisher's own. */
  scratch: string;
  /** This takes the place of our stand-in name on the commits. */
  identity?: { name: string; email: string };
  /** The text of an SSH key, with which `identity` signs the commits. */
  signingKey?: string;
  policy: Policy;
  /** A question can hold this many bytes of a diff. */
  maxShownBytes: number;
  /** The number of the pull request to which the change is a follow-up. No other is opened in its place. */
  follows?: number;
  /** Resolves to who has said yes to this commit, and rejects if they have not. */
  approve(question: Question, proposal: Proposal): Promise<string | undefined>;
  /** Resolves to the same with the token and the policy of now, since a person may take days. */
  renewed?(): Promise<PublishTarget>;
}

/**
 * What we have written to each branch and its pull request, since only that may be replaced. A fact is a commit's id,
 * or one of those below. It is noted before it is written, so that it is known for ours after a crash too.
 */
export interface Records {
  note(branch: string, facts: string[]): void;
  has(branch: string, fact: string): boolean;
}

/** We have opened a pull request from this branch. */
export const OPENED = "opened";

/** Comments belong to no branch. */
export const NO_BRANCH = "";
export const commentFact = (id: string): string => `wrote ${id}`;

/** We have set a status on some commit. */
export const SETS_STATUS = "sets a status";

/** We have pushed onto this commit of the base branch. */
export const baseFact = (commit: string): string => `base ${commit}`;
