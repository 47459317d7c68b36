import { resolve } from "node:path";
import { whyNotSelfContained } from "../engine/self-contained.ts";
import type { RunContext } from "./hooks.ts";

/** What a run may save on. A Terragrunt unit has to be self-contained for either. */
export interface Shortcuts {
  reuseProviders: boolean;
  /** Terragrunt would run `init` again after any edit of the unit, needed or not. */
  skipAutoInit: boolean;
}

export function shortcutsFor({ order, site, transcript }: RunContext, env: NodeJS.ProcessEnv): Shortcuts {
  const { stack } = order;
  const { reuseProviders } = order.settings;
  if (stack.kind === "terraform") return { reuseProviders, skipAutoInit: false };
  const files = stack.terragruntFiles?.map((file) => resolve(site.root, file));
  const obstacle = files ? whyNotSelfContained(files, site.root, env) : "it includes a file that Holdfast cannot see";
  if (obstacle === undefined) return { reuseProviders, skipAutoInit: true };
  if (reuseProviders) transcript.say(`reusing no provider: ${obstacle}`);
  return { reuseProviders: false, skipAutoInit: false };
}
