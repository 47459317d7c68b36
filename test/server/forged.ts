import type { GiteaUser } from "../../lab/gitea.ts";
import { eventually, type Files, type TestRepository } from "../support/index.ts";

export interface Pull {
  number: number;
  commit: string;
}

export interface Hosted {
  name: string;
  api: GiteaUser["api"];
  /** Commits on a branch off `main`, and pushes it. */
  pushBranch(branch: string, files: Files, remote?: string): string;
  open(branch: string, commit: string, as?: GiteaUser): Promise<Pull>;
  merge(pull: Pull): Promise<string>;
  comments(pull: Pull): Promise<string[]>;
  status(pull: Pull): Promise<string>;
}

/** Pushes a repository to Gitea, as `owner`'s. */
export async function host(local: TestRepository, owner: GiteaUser): Promise<Hosted> {
  const name = await owner.createRepository("fleet");
  const api: GiteaUser["api"] = (method, path, body) => owner.api(method, `/repos/${name}${path}`, body);
  local.git("remote", "add", "origin", owner.remote(name));
  local.git("push", "--quiet", "origin", "main");
  return {
    name,
    api,
    pushBranch(branch, files, remote = "origin") {
      local.git("switch", "--quiet", "--force-create", branch, "main");
      const commit = local.commit(files);
      local.git("push", "--quiet", "--force", remote, branch);
      local.git("switch", "--quiet", "main");
      return commit;
    },
    async open(head, commit, as = owner) {
      const request = { head, base: "main", title: head };
      const { number } = await eventually(() => as.api<Pull>("POST", `/repos/${name}/pulls`, request));
      return { number, commit };
    },
    async merge({ number }) {
      await eventually(() => api("POST", `/pulls/${number}/merge`, { Do: "merge" }), { interval: 500 });
      local.git("pull", "--quiet", "--ff-only", "origin", "main");
      return local.git("rev-parse", "HEAD");
    },
    comments: async ({ number }) =>
      (await api<{ body: string }[]>("GET", `/issues/${number}/comments`)).map(({ body }) => body),
    status: async ({ commit }) => (await api<{ state: string }>("GET", `/commits/${commit}/status`)).state,
  };
}
