import { EXIT, UserError } from "../../guest/support/index.js";
import type { CommentRequest } from "../../guest/workflow/index.js";
import type { Forge, ForgeAccess, ForgeComment, Pull, PullText } from "./forge.js";
import { Rest } from "./rest.js";

/** GitLab takes a merge request for a draft by the start of its title. */
const DRAFT = /^(Draft:|\[Draft\]|\(Draft\))/i;

type MergeRequest = {
  iid: number;
  web_url: string;
  title: string;
  description: string | null;
  state: string;
  sha: string;
  source_project_id: number;
  target_project_id: number;
};
type Note = { id: number; body: string; author: { id: number } };

const pullOf = ({ iid: number, web_url: url, title, description, state, sha: commit }: MergeRequest): Pull => ({
  number,
  url,
  title,
  body: description ?? "",
  ref: `refs/merge-requests/${number}/head`,
  isOpen: state === "opened",
  commit,
});

export function gitlab(access: ForgeAccess): Forge {
  const rest = new Rest(access, `Bearer ${access.token}`);
  const project = `/projects/${encodeURIComponent(access.path)}`;
  const titled = ({ title, body }: Partial<PullText>, draft: boolean): object => ({
    title: title && draft ? `Draft: ${title}` : title,
    description: body,
  });

  /** Issues and merge requests are numbered apart. */
  const subjectOf = async (number: number, on: CommentRequest["on"]): Promise<{ path: string; url: string }> => {
    const paths = [on !== "pull" && "issues", on !== "issue" && "merge_requests"].flatMap((kind) =>
      kind ? `${project}/${kind}/${number}` : [],
    );
    const found = await Promise.all(
      paths.map(async (path) => ({ path, url: (await rest.find<{ web_url: string }>(path))?.web_url ?? "" })),
    );
    const [subject, another] = found.filter(({ url }) => url);
    if (another)
      throw new UserError(
        `${access.path} has both an issue and a merge request ${number}: give comment() the option on: "issue" or on: "pull"`,
        EXIT.failed,
      );
    if (!subject)
      throw new UserError(`${access.path} has no issue or merge request ${number} that the token can see`, EXIT.failed);
    return subject;
  };

  return {
    most: { title: 248, body: 1_000_000 },
    async pullsOf(branch) {
      const all = await rest.all<MergeRequest>(`${project}/merge_requests`, {
        source_branch: branch,
        state: "all",
        per_page: "100",
      });
      return all.filter((one) => one.source_project_id === one.target_project_id).map(pullOf);
    },
    open: async (source_branch, target_branch, text, draft) =>
      pullOf(
        await rest.ask("POST", `${project}/merge_requests`, { source_branch, target_branch, ...titled(text, draft) }),
      ),
    update: ({ number, title }, text) =>
      rest.ask("PUT", `${project}/merge_requests/${number}`, titled(text, DRAFT.test(title))),
    async thread(number, on) {
      const { path, url } = await subjectOf(number, on);
      const commentOf = ({ id, body }: Note): ForgeComment => ({ id, body, url: `${url}#note_${id}` });
      return {
        async own() {
          const user = await rest.ask<{ id: number }>("GET", "/user");
          return (await rest.all<Note>(`${path}/notes`, { per_page: "100" }))
            .filter(({ author }) => author.id === user.id)
            .map(commentOf);
        },
        add: async (body) => commentOf(await rest.ask("POST", `${path}/notes`, { body })),
        edit: ({ id }, body) => rest.ask("PUT", `${path}/notes/${id}`, { body }),
      };
    },
  };
}
