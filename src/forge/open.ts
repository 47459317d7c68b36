import type { Forge, ForgeAddress } from "./forge.ts";
import { giteaForge } from "./gitea.ts";
import { githubForge } from "./github.ts";
import { gitlabForge } from "./gitlab.ts";

const FORGES = { gitea: giteaForge, github: githubForge, gitlab: gitlabForge };

/** Keep the result: it remembers a rate limit. `signal` ends its requests and waits. */
export function openForge(address: ForgeAddress, signal?: AbortSignal): Forge {
  return FORGES[address.kind](address, signal);
}
