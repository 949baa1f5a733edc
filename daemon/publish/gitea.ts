import type { Forge, ForgeAccess, ForgeComment, Pull, PullText } from "./forge.js";
import { Rest } from "./rest.js";

/** Gitea takes a pull request for a draft by the start of its title. */
const DRAFT = /^(WIP:|\[WIP\])/i;

type GiteaPull = {
  number: number;
  html_url: string;
  title: string;
  body: string;
  state: string;
  /** `label` is the name of its branch, also once that is deleted. */
  head: { label: string; sha: string; repo_id: number };
  base: { repo_id: number };
};
type GiteaComment = { id: number; html_url: string; body: string; user: { id: number } };

const pullOf = ({ number, html_url: url, title, body, state, head }: GiteaPull): Pull => ({
  number,
  url,
  title,
  body,
  ref: `refs/pull/${number}/head`,
  isOpen: state === "open",
  commit: head.sha,
});
const commentOf = ({ id, html_url: url, body }: GiteaComment): ForgeComment => ({ id, url, body });

export function gitea(access: ForgeAccess): Forge {
  const rest = new Rest(access, `token ${access.token}`);
  const repo = `/repos/${access.path}`;
  const titled = ({ title, body }: Partial<PullText>, draft: boolean): Partial<PullText> => ({
    title: title && draft ? `WIP: ${title}` : title,
    body,
  });
  return {
    most: { title: 250, body: 1_000_000 },
    async pullsOf(branch) {
      // It cannot filter by branch. One that was closed long ago is not the one that a resume has just opened.
      const open = await rest.all<GiteaPull>(`${repo}/pulls`, { state: "open", limit: "50" });
      const closed = await rest.ask<GiteaPull[]>("GET", `${repo}/pulls?state=closed&sort=recentupdate&limit=50`);
      return [...open, ...closed]
        .filter(({ head, base }) => head.label === branch && head.repo_id === base.repo_id)
        .map(pullOf);
    },
    open: async (head, base, text, draft) =>
      pullOf(await rest.ask("POST", `${repo}/pulls`, { head, base, ...titled(text, draft) })),
    update: ({ number, title }, text) => rest.ask("PATCH", `${repo}/pulls/${number}`, titled(text, DRAFT.test(title))),
    thread: async (number) => ({
      async own() {
        // A token may lack the scope to ask whose it is. Another's comment is then refused when it is edited.
        const user = await rest
          .ask<{ id: number }>("GET", "/user")
          .catch((error) => (error.status === 403 ? undefined : Promise.reject(error)));
        const comments = await rest.ask<GiteaComment[]>("GET", `${repo}/issues/${number}/comments`);
        return comments.filter((one) => !user || one.user.id === user.id).map(commentOf);
      },
      add: async (body) => commentOf(await rest.ask("POST", `${repo}/issues/${number}/comments`, { body })),
      edit: ({ id }, body) => rest.ask("PATCH", `${repo}/issues/comments/${id}`, { body }),
    }),
  };
}
