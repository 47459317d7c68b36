import { type GiteaUser, startGitea } from "../../lab/gitea.ts";
import { afterFile, createRepository, eventually, type TestRepository, temporaryDirectory } from "../support/index.ts";
import type { Host } from "./host.ts";

export interface GiteaHost extends Host {
  users: Record<"admin" | "writer" | "reader", GiteaUser>;
  checkout: TestRepository;
}

export async function giteaHost(): Promise<GiteaHost> {
  const gitea = await startGitea(temporaryDirectory(), { pageSize: 2 });
  afterFile(gitea.stop);
  const { admin } = gitea;
  const [bot, writer, reader] = [
    await gitea.createUser("bot", ["write:repository", "write:issue", "read:user"]),
    await gitea.createUser("writer"),
    await gitea.createUser("reader"),
  ];
  const repository = await admin.createRepository("fleet");
  const repo = `/repos/${repository}`;
  await admin.api("PUT", `${repo}/collaborators/bot`, { permission: "admin" });
  await admin.api("PUT", `${repo}/collaborators/writer`, { permission: "write" });

  // One push makes every branch that the tests use: each push costs a second.
  const checkout = createRepository({ "README.md": "fleet\n" });
  const spare = Array.from({ length: 6 }, (_, index) => `change-${index}`);
  for (const name of spare) {
    checkout.git("switch", "--quiet", "--create", name, "main");
    checkout.commit({ [`${name}.txt`]: name });
  }
  checkout.git("push", "--quiet", admin.remote(repository), "main", ...spare);
  const branch = async (): Promise<string> => {
    const name = spare.shift();
    if (name === undefined) throw new Error("the fixture has run out of branches");
    await eventually(() => admin.api("GET", `${repo}/branches/${name}`));
    return name;
  };

  return {
    address: { kind: "gitea", url: gitea.url, repository, token: bot.token, name: "holdfast" },
    users: { admin, writer, reader },
    checkout,
    branch,
    async open(author) {
      const name = await branch();
      if (author === "reader") await reader.api("POST", `${repo}/forks`, {});
      const pull = { base: "main", head: author === "reader" ? `reader:${name}` : name, title: `By ${author}` };
      return (await { writer, reader }[author].api<{ number: number }>("POST", `${repo}/pulls`, pull)).number;
    },
    close: (number) => admin.api("PATCH", `${repo}/pulls/${number}`, { state: "closed" }),
    say: (number, body) => reader.api("POST", `${repo}/issues/${number}/comments`, { body }),
    async comments(number) {
      const all = await admin.api<{ user: { login: string }; body: string }[]>(
        "GET",
        `${repo}/issues/${number}/comments`,
      );
      return all.map(({ user, body }) => ({ author: user.login, body }));
    },
    async statuses(commit) {
      type Status = { context: string; status: string; description: string; target_url: string };
      const { statuses } = await admin.api<{ statuses: Status[] }>("GET", `${repo}/commits/${commit}/status`);
      return statuses.map((one) => ({
        name: one.context,
        state: one.status,
        description: one.description,
        url: one.target_url,
      }));
    },
  };
}
