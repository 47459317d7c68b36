import type { Forge, PullRequest } from "./forge.ts";
import type { ForgeSettings } from "./settings.ts";

/** Why a pull request must not be planned, or `undefined` if it may be. `settings` must be the base branch's. */
export async function whyUntrusted(
  forge: Pick<Forge, "permission">,
  { fork, author }: Pick<PullRequest, "fork" | "author">,
  settings: Pick<ForgeSettings, "planForks" | "trustedAuthors">,
): Promise<string | undefined> {
  if (fork && !settings.planForks) return "it comes from a fork, and forge.planForks is off";
  if (settings.trustedAuthors.some((login) => login === "*" || login.toLowerCase() === author.login.toLowerCase())) {
    return undefined;
  }
  switch (await forge.permission(author)) {
    case "write":
      return undefined;
    case "read":
      return `${author.login} cannot push to the repository, and is not in forge.trustedAuthors`;
    case "unknown":
      // Gitea tells only administrators. Whoever wrote a branch of the repository itself could push to it.
      if (!fork) return undefined;
      return `the token may not ask whether ${author.login} can push, and they are not in forge.trustedAuthors`;
  }
}
