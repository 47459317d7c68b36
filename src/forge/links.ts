/** The addresses of a forge's pages. The dashboard uses this file too, so it imports nothing. */

export interface ForgeSite {
  kind: "github" | "gitlab" | "gitea";
  /** The repository's page: http or https, with no credentials. */
  url: string;
}

export function commitPage({ kind, url }: ForgeSite, id: string): string {
  return `${url}/${kind === "gitlab" ? "-/" : ""}commit/${encodeURIComponent(id)}`;
}

/** The commits of this one's author, up to this one. Git does not know the author's login, so there is no profile to link. */
export function authorPage({ kind, url }: ForgeSite, commit: { id: string; author: string; email: string }): string {
  const id = encodeURIComponent(commit.id);
  switch (kind) {
    case "github":
      return `${url}/commits/${id}?${new URLSearchParams({ author: commit.email })}`;
    case "gitlab":
      return `${url}/-/commits/${id}?${new URLSearchParams({ author: commit.author })}`;
    case "gitea":
      return `${url}/commits/commit/${id}/search?${new URLSearchParams({ q: `author:${commit.email}` })}`;
  }
}
