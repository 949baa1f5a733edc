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
  REQUEST_WAIT_MS,
} from "./forge.js";

const Client = Octokit.plugin(paginateRest, throttling);

type GitHubPull = { number: number; html_url: string; title: string; state: string; head: { sha: string } };

const pullOf = ({ number, html_url: url, title, state, head }: GitHubPull): Pull => ({
  number,
  url,
  title,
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
  const limited: typeof fetch = (url, init) =>
    fetch(url, { ...init, signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_WAIT_MS)]) });
  const client = new Client({
    ...{ auth: token, baseUrl: api, userAgent: `agent-compose/${version()}`, request: { fetch: limited } },
    throttle: { onRateLimit: waits, onSecondaryRateLimit: waits },
  });
  const explained = <T>(asked: Promise<T>): Promise<T> =>
    asked.catch((error) => {
      signal.throwIfAborted();
      throw new ForgeError(api, error.response?.status, messageOf(error));
    });
  const [owner = "", repo = ""] = path.split("/");
  const inRepo = { owner, repo };

  return {
    most: { title: 256, body: 65_536 },
    pullsOf: async (branch) =>
      (
        await explained(
          client.paginate("GET /repos/{owner}/{repo}/pulls", {
            ...inRepo,
            head: `${owner}:${branch}`,
            state: "all",
            per_page: 100,
          }),
        )
      ).map(pullOf),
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
