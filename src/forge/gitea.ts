import { z } from "zod";
import { Api, onStatus } from "./api.ts";
import type { Forge, ForgeAddress, PullRequest } from "./forge.ts";
import { issueComment, keepComment, MARKER_BYTES } from "./own-comment.ts";

/** Gitea sets no limit of its own. This is a MySQL `TEXT` column, where older installations keep comments. */
const COMMENT_LIMIT = 65_535 - MARKER_BYTES;

const branch = z.object({ ref: z.string(), sha: z.string(), repo_id: z.number() });
const pull = z
  .object({
    number: z.number(),
    title: z.string(),
    html_url: z.string(),
    user: z.object({ id: z.number(), login: z.string() }),
    base: branch,
    head: branch,
  })
  .transform(
    ({ number, title, html_url, user, base, head }): PullRequest => ({
      number,
      title,
      url: html_url,
      author: user,
      // A push to refs/for/BRANCH needs only read access, and makes a pull request whose head is no branch.
      fork: head.repo_id !== base.repo_id || head.ref.startsWith("refs/pull/"),
      base: base.ref,
      head: { branch: head.ref, commit: head.sha, ref: `refs/pull/${number}/head` },
    }),
  );

/** Gitea and Forgejo. */
export function giteaForge({ url, repository, token, name }: ForgeAddress, signal?: AbortSignal): Forge {
  const api = new Api(`${url}/api/v1`, token, signal);
  const repo = `/repos/${repository}`;
  const pullRequests = (): Promise<PullRequest[]> => api.list(`${repo}/pulls?state=open&sort=oldest&limit=50`, pull);

  return {
    commentLimit: COMMENT_LIMIT,
    pullRequests,
    pullRequest: (number) => api.call("GET", `${repo}/pulls/${number}`, pull),

    permission: ({ login }) =>
      api
        .call(
          "GET",
          `${repo}/collaborators/${encodeURIComponent(login)}/permission`,
          z.object({ permission: z.string() }),
        )
        .then(({ permission }) => (["write", "admin", "owner"].includes(permission) ? "write" : "read"))
        .catch(onStatus({ 403: "unknown", 404: "read" })),

    comment: (number, markdown) =>
      keepComment(
        {
          list: () => api.list(`${repo}/issues/${number}/comments`, issueComment),
          self: async () => (await api.call("GET", "/user", z.object({ login: z.string() }))).login,
          create: (body) => api.send("POST", `${repo}/issues/${number}/comments`, { body }),
          edit: (id, body) => api.send("PATCH", `${repo}/issues/comments/${id}`, { body }),
        },
        name,
        markdown,
        COMMENT_LIMIT,
      ),

    setStatus: (commit, { state, description, url }) =>
      api.send("POST", `${repo}/statuses/${commit}`, { state, description, context: name, target_url: url }),

    async openPullRequest({ head, base, title, body }) {
      const open = (await pullRequests()).find((one) => !one.fork && one.head.branch === head && one.base === base);
      return open
        ? api.call("PATCH", `${repo}/pulls/${open.number}`, pull, { title, body })
        : api.call("POST", `${repo}/pulls`, pull, { head, base, title, body });
    },
  };
}
