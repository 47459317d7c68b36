/** A stand-in for GitLab, written from the reference of its REST API, version 4. */
import { type Pull, page, type StandIn, startStandIn, USER_IDS } from "./stand-in.ts";

const PROJECT = "/api/v4/projects/acme%2Finfra%2Ffleet";
const REQUESTS = `${PROJECT}/merge_requests`;
const STATES: Record<string, string> = { running: "pending", success: "success", failed: "failure" };

const user = (username: string): object => ({ id: USER_IDS[username], username });
const requestJson = ({ number, title, author, fork, branch, commit }: Pull): object => ({
  id: 5000 + number,
  iid: number,
  title,
  web_url: `https://gitlab.example.com/acme/infra/fleet/-/merge_requests/${number}`,
  author: user(author),
  source_project_id: fork ? 2 : 1,
  target_project_id: 1,
  source_branch: branch,
  target_branch: "main",
  sha: commit,
});

export function gitlabStandIn(): Promise<StandIn> {
  return startStandIn({ kind: "gitlab", repository: "acme/infra/fleet" }, (app, store) => {
    app.get("/api/v4/user", (context) => context.json(user("bot")));
    app.get(`${PROJECT}/members/all/:id`, (context) =>
      Number(context.req.param("id")) === USER_IDS.reader ? context.notFound() : context.json({ access_level: 30 }),
    );

    app.get(REQUESTS, (context) => {
      const all = context.req.query("state") !== "opened";
      return page(context, store.pulls.filter(({ open }) => open || all).map(requestJson));
    });
    app.post(REQUESTS, async (context) => {
      const { title, source_branch } = await context.req.json();
      if (store.pulls.some(({ open, branch }) => open && branch === source_branch)) {
        return context.json({ message: ["Another open merge request already exists for this source branch"] }, 409);
      }
      return context.json(requestJson(store.addPull({ title, author: "bot", branch: source_branch })), 201);
    });
    app.on(["GET", "PUT"], `${REQUESTS}/:iid`, async (context) => {
      const pull = store.pulls[Number(context.req.param("iid")) - 1];
      if (pull && context.req.method === "PUT") pull.title = (await context.req.json()).title;
      return pull ? context.json(requestJson(pull)) : context.notFound();
    });

    app.get(`${REQUESTS}/:iid/notes`, (context) => {
      const own = store.comments.filter(({ pull }) => pull === Number(context.req.param("iid")));
      return page(
        context,
        own.map(({ id, author, body }) => ({ id, body, author: user(author) })),
      );
    });
    app.on(["POST", "PUT"], `${REQUESTS}/:iid/notes/:id?`, async (context) => {
      const { body } = await context.req.json();
      if (body.length > 1_000_000) return context.json({ message: "400 Bad request - Note is too long" }, 400);
      if (context.req.method === "POST") store.addComment(Number(context.req.param("iid")), "bot", body);
      for (const comment of store.comments) if (comment.id === Number(context.req.param("id"))) comment.body = body;
      return context.json({});
    });

    app.post(`${PROJECT}/statuses/:commit`, async (context) => {
      const { state: given, description, name, target_url: url } = await context.req.json();
      const [state, commit] = [STATES[given], context.req.param("commit")];
      if (state === undefined || description.length > 255) return context.json({ error: "a value is not valid" }, 400);
      if (state === "pending" && store.statuses.get(`${commit} ${name}`)?.state === "pending") {
        return context.json({ message: "Cannot transition status via :run from :running" }, 400);
      }
      store.statuses.set(`${commit} ${name}`, { commit, name, state, description, url });
      return context.json({}, 201);
    });
  });
}
