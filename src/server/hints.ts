/**
 * Reasons and hints are written for a terminal. A daemon's ledger is out of the reach of a command in an operator's own
 * checkout, so what the daemon shows names the dashboard's buttons instead. The dashboard imports this file.
 */

const REWORDINGS: [RegExp, string][] = [
  [/: `holdfast destroy [^`]*` or `holdfast forget [^`]*`$/, ": destroy, forget or move it on its page"],
  [/[Rr]un `holdfast (forget|sync) ([^`]+)`/g, "$1 $2 on its page"],
  [/Run `holdfast sync` first/, "Let it sync first"],
  [/ `holdfast forget [^`]+` drops its record here\./, ""],
  [/: holdfast fix --from-holds$/, ": the stack's page has the fix"],
  [/ and run: holdfast sync --force .+$/, " and sync it by force on its page"],
  [/(, )?or put it back with `holdfast sync --force`, if the controller has stopped$/, ""],
  [/An id comes from `sync`, (.*) `holdfast status` lists the holds\./, "An id $1 The stack's page shows its hold."],
];
/** A longer text is an engine's or a pull request's, and the patterns would take long over it. */
const LONGEST_HINT = 2000;
const COMMAND_AT_END = /: (holdfast (?:fix --from-holds|sync --force .+|restore --good \w+))$/;

export function forDashboard(text: string): string {
  if (text.length > LONGEST_HINT) return text;
  return REWORDINGS.reduce((worded, [pattern, wording]) => worded.replace(pattern, wording), text);
}

/** `fix --keep` finds the live changes by itself. */
export function needsLedger(command: string): boolean {
  return !["checkout", "keep"].includes(remedyOf(command).do);
}

/** The commands that such texts end in, for the dashboard to make buttons of. */
export function commandsIn(texts: readonly string[]): string[] {
  return texts.flatMap((text) => COMMAND_AT_END.exec(text)?.[1] ?? []);
}

/** What a command comes to on the dashboard. `checkout` is one that works in any clone, as `kubectl` and `exec` do. */
export type Remedy =
  | { do: "move"; stack: string; to: string }
  | { do: "keep" | "force"; stacks: string[] }
  | { do: "forget" | "fix-holds" | "fix-drift" | "restore" | "checkout" };

export function remedyOf(command: string): Remedy {
  const [program, verb, first = "", ...rest] = shellWords(command);
  if (program !== "holdfast") return { do: "checkout" };
  if (verb === "move") return { do: "move", stack: first, to: rest[0] ?? "" };
  if (verb === "restore" || verb === "forget") return { do: verb };
  if (verb === "sync" && first === "--force") return { do: "force", stacks: rest };
  if (verb !== "fix") return { do: "checkout" };
  if (first === "--keep") return { do: "keep", stacks: rest };
  return { do: first === "--from-holds" ? "fix-holds" : first === "--from-drift" ? "fix-drift" : "checkout" };
}

/** The reverse of `shellCommand`. */
function shellWords(command: string): string[] {
  const words = command.match(/(?:'[^']*'|\\'|[^\s'])+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|\\(')/g, "$1$2"));
}
