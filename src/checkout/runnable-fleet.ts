/** Fetches the remote sources of generated units, once each, since only their own files tell what they depend on. */
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { withEnvFrom } from "../base/env-from.ts";
import { messageWithHint, UserError } from "../base/errors.ts";
import { maskUrls, Secrets } from "../base/secrets.ts";
import { fetchSource } from "../engine/terragrunt/stack-generate.ts";
import { discover } from "../fleet/discover.ts";
import { type LoadOptions, loadFleet } from "../fleet/load.ts";
import { chooseTerragrunt } from "../fleet/programs.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import { stackEnvironment } from "../fleet/stack-environment.ts";
import { fetchedDirectory } from "../fleet/terragrunt/stacks/remote.ts";
import { unfetchedSource } from "../fleet/terragrunt/stacks/stand-ins.ts";
import type { Tree } from "../git/tree.ts";

/** As `loadFleet`, for a fleet that is to be run. A source that cannot be fetched is an error on its stacks. */
export async function loadRunnableFleet(tree: Tree, options: LoadOptions): Promise<Fleet> {
  /** By a source's key: why it could not be fetched, if it could not. */
  const tried = new Map<string, string | undefined>();
  // A remote stack may name further remote sources.
  for (;;) {
    const fleet = loadFleet(tree, options);
    const due = fleet.stacks.filter((stack) => unfetched(stack).some((key) => !tried.has(key)));
    if (due.length === 0) return tried.size > 0 ? withFailures(fleet, tried) : fleet;
    // An address may hold a credential, so it is no part of a `Stack`.
    const { units } = discover(tree, fleet.settings, options.env).generated;
    for (const stack of due) {
      const [key = ""] = unfetched(stack);
      const address = units.get(stack.directory)?.component.remote?.address ?? "";
      if (!tried.has(key)) tried.set(key, await fetchFor(stack, { key, address }, { tree, fleet, env: options.env }));
    }
  }
}

function unfetched(stack: Stack): string[] {
  const key = unfetchedSource(stack);
  return stack.error === undefined && key !== undefined ? [key] : [];
}

function withFailures(fleet: Fleet, failures: Map<string, string | undefined>): Fleet {
  const stacks = fleet.stacks.map((stack) => {
    const [key] = unfetched(stack);
    return key
      ? { ...stack, error: `its source could not be fetched: ${failures.get(key) ?? "it was not kept"}` }
      : stack;
  });
  return { ...fleet, stacks };
}

/** Gives what went wrong, if anything. The stack's `env` and `envFrom` may hold the credentials for its source. */
async function fetchFor(
  stack: Stack,
  { key, address }: { key: string; address: string },
  { tree, fleet: { settings }, env: outer }: { tree: Tree; fleet: Fleet; env: NodeJS.ProcessEnv },
): Promise<string | undefined> {
  const { root } = tree;
  const kept = fetchedDirectory(tree, key);
  if (kept === undefined) return "there is no git directory to keep it in";
  await mkdir(dirname(kept), { recursive: true, mode: 0o700 });
  const scratch = await mkdtemp(`${kept}.`);
  const secrets = new Secrets();
  secrets.add(stack.inputs.flatMap(({ kind, name }) => (kind === "variable" ? (outer[name] ?? []) : [])));
  try {
    const given = stackEnvironment(stack, root, outer);
    const env = await withEnvFrom(
      stack.settings.envFrom,
      { cwd: root, env: given, timeout: settings.timeouts.hook },
      secrets,
    );
    const { path: terragrunt } = await chooseTerragrunt({ stack, settings, root, env });
    await fetchSource(address, kept, { terragrunt, scratch, env, timeout: settings.timeouts.init });
    return undefined;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return maskUrls(secrets.mask(messageWithHint(error)));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
