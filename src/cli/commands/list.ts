import { count, some } from "../../base/words.ts";
import { WHAT_IS_A_STACK } from "../../fleet/discover.ts";
import { loadFleet } from "../../fleet/load.ts";
import { openFleetRepository } from "../../fleet/repository.ts";
import type { Stack } from "../../fleet/stack.ts";
import { wholeWorkTree } from "../../git/patched-tree.ts";
import { resolveCommit } from "../../git/repository.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import type { Handler } from "../command.ts";
import { printStackErrors, printWarnings } from "../output/notices.ts";
import { color, printable, table } from "../output/style.ts";

export const listCommand: Handler<{ ref?: string }> = async ({ cwd, env, json }, _args, { ref }) => {
  const repo = await openFleetRepository(cwd, env);
  const tree = await (ref === undefined
    ? wholeWorkTree(repo)
    : revisionTree(repo, (await resolveCommit(repo, ref)).id));
  const { stacks, warnings } = loadFleet(tree, { env });
  printWarnings(warnings);
  printStackErrors(stacks);
  const none = `No stacks in ${repo.root}. ${WHAT_IS_A_STACK}`;
  if (stacks.length === 0 && json) printWarnings([none]);
  return {
    json: {
      stacks: stacks.map(({ path, directory, kind, dependencies, fingerprint, leftOut, error }) => ({
        path,
        directory,
        kind,
        dependsOn: dependencies.map((dependency) => dependency.path),
        fingerprint,
        leftOut,
        error,
      })),
    },
    text: stacks.length === 0 ? none : [...table(stacks.map(row)), "", summary(stacks)].join("\n"),
    exit: stacks.some(({ error }) => error !== undefined) ? 1 : 0,
  };
};

function row({ path, kind, fingerprint, dependencies, leftOut, error }: Stack): string[] {
  const upstream = dependencies.map((dependency) => dependency.path);
  // Which engine runs a root module is not known until it runs.
  const what = kind === "terraform" ? "root module" : kind;
  return [
    printable(path),
    color.dim(leftOut ? `${what}, left out` : what),
    error === undefined ? color.dim(fingerprint.slice(0, 8)) : color.red("error"),
    upstream.length > 0 ? `after ${printable(some(upstream))}` : "",
  ];
}

function summary(stacks: Stack[]): string {
  const broken = stacks.filter(({ error }) => error !== undefined).length;
  const widened = stacks.filter(({ widenings }) => widenings.length > 0).length;
  return [
    count(stacks.length, "stack"),
    ...(broken > 0 ? [`${broken} with an error`] : []),
    ...(widened > 0 ? [`${widened} with widened inputs (holdfast explain STACK says why)`] : []),
  ].join(", ");
}
