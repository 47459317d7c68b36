import { loadFleet } from "../../src/fleet/load.ts";
import { openFleetRepository } from "../../src/fleet/repository.ts";
import type { Fleet, Stack } from "../../src/fleet/stack.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { resolveCommit } from "../../src/git/repository.ts";
import { revisionTree } from "../../src/git/revision-tree.ts";
import { workTree } from "../../src/git/work-tree.ts";
import { type Files, temporaryDirectory, writeFiles } from "../support/index.ts";

export const BACKEND = 'terraform {\n  backend "local" {}\n}\n';

/** A root module whose one resource holds `expression`. */
export function using(expression: string, rest = ""): string {
  return `${BACKEND}resource "terraform_data" "x" {\n  input = ${expression}\n}\n${rest}`;
}

export function calling(source: string, body = ""): string {
  return `module "m" {\n  source = "${source}"\n${body}\n}\n`;
}

/** Reads files as a fleet, without the cost of a repository. */
export function fleetOf(files: Files, env: NodeJS.ProcessEnv = {}): Fleet {
  const directory = temporaryDirectory();
  writeFiles(directory, files);
  return loadFleet(directoryTree(directory), { env });
}

export function stackIn(fleet: Fleet, path = "app"): Stack {
  const stack = fleet.stacks.find((candidate) => candidate.path === path);
  if (stack === undefined) throw new Error(`${path} is not among ${pathsOf(fleet).join(", ")}`);
  return stack;
}

export function pathsOf(fleet: Fleet): string[] {
  return fleet.stacks.map(({ path }) => path);
}

/** The names of the inputs that exist. */
export function inputsOf(stack: Stack): string[] {
  return stack.inputs.filter(({ hash }) => hash !== "absent").map(({ name }) => name);
}

/** Whether an edit moves the fingerprint of the stack `app`. */
export function moves(files: Files, edit: Files): boolean {
  return stackIn(fleetOf(files)).fingerprint !== stackIn(fleetOf({ ...files, ...edit })).fingerprint;
}

/** From the work tree, or from a revision. */
export async function fleetAt(directory: string, revision?: string, env: NodeJS.ProcessEnv = {}): Promise<Fleet> {
  const repo = await openFleetRepository(directory, process.env);
  const tree = await (revision ? revisionTree(repo, (await resolveCommit(repo, revision)).id) : workTree(repo));
  return loadFleet(tree, { env });
}

export function fingerprints(fleet: Fleet): Record<string, string> {
  return Object.fromEntries(fleet.stacks.map(({ path, fingerprint }) => [path, fingerprint]));
}
