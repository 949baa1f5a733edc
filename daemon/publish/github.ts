import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { throttling } from "@octokit/plugin-throttling";
import { messageOf, version } from "../../guest/support/index.js";
import {
  type Forge,
  type ForgeAccess,
  type ForgeComment,
  ForgeError,
  MAX_RATE_WAIT_S,
  MAX_RATE_WAITS,
  type Pull,
} from "./forge.js";
import { Moved, sendToForge } from "./http.js";

const Client = Octokit.plugin(paginateRest, throttling);

type GitHubPull = {
  number: number;
  html_url: string;
  title: string;
  body: string | null;
  state: string;
  head: { sha: string };
};

const pullOf = ({ number, html_url: url, title, body, state, head }: GitHubPull): Pull => ({
  number,
  url,
  title,
  body: body ?? "",
  ref: `refs/pull/${number}/head`,
  isOpen: state === "open",
  commit: head.sha,
});
const commentOf = ({
  id,
  html_url: url,
  body = "",
}: {
  id: number | bigint;
  html_url: string;
  body?: string;
}): ForgeComment => ({ id: Number(id), url, body });

export function github({ api, path, token, signal }: ForgeAccess): Forge {
  const waits = (seconds: number, _options: unknown, _client: unknown, count: number): boolean =>
    seconds <= MAX_RATE_WAIT_S && count < MAX_RATE_WAITS;
  let hasMoved = false;
  const limited: typeof fetch = async (url, init = {}) => {
    const response = await sendToForge(String(url), init, signal);
    hasMoved ||= response.url !== new URL(String(url)).href;
    return response;
  };
  const client = new Client({
    ...{ auth: token, baseUrl: api, userAgent: `agent-compose/${version()}`, request: { fetch: limited } },
    throttle: { onRateLimit: waits, onSecondaryRateLimit: waits },
  });
  const explained = <T>(asked: Promise<T>): Promise<T> =>
    asked.catch((error) => {
      signal.throwIfAborted();
      if (error.cause instanceof Moved) throw error.cause;
      throw new ForgeError(api, error.response?.status, messageOf(error));
    });
  const [owner = "", repo = ""] = path.split("/");
  const inRepo = { owner, repo };
  const pullsFrom = async (head: string): Promise<Pull[]> => {
    const query = { ...inRepo, head, state: "all", per_page: 100 } as const;
    return (await explained(client.paginate("GET /repos/{owner}/{repo}/pulls", query))).map(pullOf);
  };

  return {
    most: { title: 256, body: 65_536 },
    async pullsOf(branch) {
      const pulls = await pullsFrom(`${owner}:${branch}`);
      if (!hasMoved) return pulls;
      // A branch is named with its owner, and a repository that has moved may have another.
      const { data } = await explained(client.request("GET /repos/{owner}/{repo}", inRepo));
      return pullsFrom(`${data.owner.login}:${branch}`);
    },
    open: async (head, base, text, draft) =>
      pullOf(
        (await explained(client.request("POST /repos/{owner}/{repo}/pulls", { ...inRepo, head, base, ...text, draft })))
          .data,
      ),
    update: ({ number }, text) =>
      explained(
        client.request("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", { ...inRepo, pull_number: number, ...text }),
      ),
    thread: async (issue_number) => ({
      async own() {
        // An app's token, such as that of GitHub Actions, is no user's, and writes as a bot.
        const user = await explained(client.request("GET /user")).catch((error) =>
          error.status === 403 ? undefined : Promise.reject(error),
        );
        const comments = await explained(
          client.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", {
            ...inRepo,
            issue_number,
            per_page: 100,
          }),
        );
        return comments
          .filter((one) => (user ? one.user?.id === user.data.id : one.user?.type === "Bot"))
          .map(commentOf);
      },
      add: async (body) =>
        commentOf(
          (
            await explained(
              client.request("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", {
                ...inRepo,
                issue_number,
                body,
              }),
            )
          ).data,
        ),
      edit: ({ id }, body) =>
        explained(
          client.request("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", {
            ...inRepo,
            comment_id: id,
            body,
          }),
        ),
    }),
  };
}
