import { realpathSync } from "node:fs";
import { count, some } from "../../base/words.ts";
import { openFleetRepository } from "../../fleet/repository.ts";
import { loadSettings } from "../../fleet/settings/load.ts";
import { findUses } from "../../fleet/uses.ts";
import { wholeWorkTree } from "../../git/patched-tree.ts";
import type { Handler } from "../command.ts";
import { printWarnings } from "../output/notices.ts";
import { color, printable, table } from "../output/style.ts";

export const usesCommand: Handler<object> = async ({ cwd, env }, [query = ""]) => {
  const tree = await wholeWorkTree(await openFleetRepository(cwd, env));
  const uses = findUses(tree, query, { settings: loadSettings(tree), env, cwd: realpathSync(cwd) });
  const { stacks, unreadable } = uses;
  if (unreadable.length > 0) printWarnings([`${some(unreadable)} cannot be read in full: \`holdfast list\` says why`]);
  const rows = table(
    stacks.map(({ path, kind, source, version = "" }) => [
      printable(path),
      color.dim(printable(`${kind} ${source}`)),
      printable(version),
    ]),
  );
  const total = count(new Set(stacks.map(({ path }) => path)).size, "stack");
  return { json: uses, text: rows.length > 0 ? [...rows, "", total].join("\n") : printable(`No stack uses ${query}.`) };
};
