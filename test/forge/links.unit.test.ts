import { expect, test } from "vitest";
import { siteOfRemote } from "../../src/forge/address.ts";
import { authorPage, commitPage } from "../../src/forge/links.ts";
import { forgeSettings } from "../../src/forge/settings.ts";

const defaults = forgeSettings.parse({});
const commit = { id: "1f0c", author: "Ann & Bo", email: "ann+ops@example.com" };

test.each([
  ["git@github.com:acme/fleet.git", {}, "https://github.com/acme/fleet/commit/1f0c"],
  ["https://ann:secret@gitlab.com/acme/infra/fleet.git", {}, "https://gitlab.com/acme/infra/fleet/-/commit/1f0c"],
  ["ssh://git@git.example.com:2222/a/b", { HOLDFAST_FORGE_KIND: "forgejo" }, "https://git.example.com/a/b/commit/1f0c"],
  [
    "git@host:a/b",
    { HOLDFAST_FORGE_KIND: "gitea", HOLDFAST_FORGE_URL: "http://ann:secret@example.com:3000/git/?token=secret" },
    "http://example.com:3000/git/a/b/commit/1f0c",
  ],
  ["git@git.example.com:a/b", {}, undefined],
  ["/srv/fleet", { HOLDFAST_FORGE_KIND: "gitea" }, undefined],
  ["file:///srv/a/b", { HOLDFAST_FORGE_KIND: "gitea" }, undefined],
  ["git@github.com:a/b", { HOLDFAST_FORGE_KIND: "github", HOLDFAST_FORGE_URL: "javascript:alert(1)" }, undefined],
  ["git@github.com:a/b", { HOLDFAST_FORGE_REPOSITORY: "a/b?c" }, undefined],
])("a commit of %s with %j is at %s", (remote, env, expected) => {
  const site = siteOfRemote(remote, defaults, env);
  expect(site && commitPage(site, commit.id)).toBe(expected);
});

test.each([
  ["github", "/commits/1f0c?author=ann%2Bops%40example.com"],
  ["gitlab", "/-/commits/1f0c?author=Ann+%26+Bo"],
  ["gitea", "/commits/commit/1f0c/search?q=author%3Aann%2Bops%40example.com"],
] as const)("an author's commits on %s are at %s", (kind, path) => {
  expect(authorPage({ kind, url: "https://example.com/a/b" }, commit)).toBe(`https://example.com/a/b${path}`);
});
