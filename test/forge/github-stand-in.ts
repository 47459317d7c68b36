/** A stand-in for GitHub Enterprise Server, written from the REST API's reference. */
import type { Context } from "hono";
import { type Pull, page, type StandIn, startStandIn, USER_IDS } from "./stand-in.ts";

const REPO = "/api/v3/repos/acme/fleet";

const user = (login: string): object => ({ id: USER_IDS[login] ?? 9, login });
const pullJson = ({ number, title, author, fork, branch, commit }: Pull): object => ({
  number,
  title,
  html_url: `https://github.example.com/acme/fleet/pull/${number}`,
  user: user(author),
  base: { ref: "main", sha: "0".repeat(40), repo: { id: 1 } },
  head: { ref: branch, sha: commit, repo: { id: fork ? 2 : 1 } },
});
const invalid = (context: Context, message: string): Response =>
  context.json({ message: "Validation Failed", errors: [{ message }] }, 422);

/** With `app`, the token is an app's, as in GitHub Actions. */
export function githubStandIn({ app: isApp = false } = {}): Promise<StandIn> {
  const self = isApp ? "github-actions[bot]" : "bot";
  return startStandIn({ kind: "github", repository: "acme/fleet" }, (app, store) => {
    app.get("/api/v3/user", (context) =>
      isApp ? context.json({ message: "Resource not accessible by integration" }, 403) : context.json(user(self)),
    );
    app.post("/api/graphql", (context) => context.json({ data: { viewer: { login: self } } }));
    app.get(`${REPO}/collaborators/:login/permission`, (context) =>
      context.json({ permission: context.req.param("login") === "reader" ? "read" : "write" }),
    );

    app.get(`${REPO}/pulls`, (context) => page(context, store.pulls.filter(({ open }) => open).map(pullJson)));
    app.post(`${REPO}/pulls`, async (context) => {
      const { title, head } = await context.req.json();
      if (store.pulls.some(({ open, branch }) => open && branch === head)) return invalid(context, "already exists");
      return context.json(pullJson(store.addPull({ title, author: self, branch: head })), 201);
    });
    app.on(["GET", "PATCH"], `${REPO}/pulls/:number`, async (context) => {
      const pull = store.pulls[Number(context.req.param("number")) - 1];
      if (pull && context.req.method === "PATCH") pull.title = (await context.req.json()).title;
      return pull ? context.json(pullJson(pull)) : context.notFound();
    });

    app.get(`${REPO}/issues/:number/comments`, (context) => {
      const own = store.comments.filter(({ pull }) => pull === Number(context.req.param("number")));
      return page(
        context,
        own.map(({ id, author, body }) => ({ id, body, user: user(author) })),
      );
    });
    app.post(`${REPO}/issues/:number/comments`, async (context) => {
      const { body } = await context.req.json();
      if (body.length > 65_536) return invalid(context, "Body is too long (maximum is 65536 characters)");
      store.addComment(Number(context.req.param("number")), self, body);
      return context.json({}, 201);
    });
    app.patch(`${REPO}/issues/comments/:id`, async (context) => {
      const { body } = await context.req.json();
      if (body.length > 65_536) return invalid(context, "Body is too long (maximum is 65536 characters)");
      for (const comment of store.comments) if (comment.id === Number(context.req.param("id"))) comment.body = body;
      return context.json({});
    });

    app.post(`${REPO}/statuses/:commit`, async (context) => {
      const { state, description, context: name, target_url: url } = await context.req.json();
      if (!["error", "failure", "pending", "success"].includes(state)) return invalid(context, "bad state");
      if (description.length > 140) return invalid(context, "description is too long (maximum is 140 characters)");
      const commit = context.req.param("commit");
      store.statuses.set(`${commit} ${name}`, { commit, name, state, description, url });
      return context.json({}, 201);
    });
  });
}
