import { diffWordsWithSpace } from "diff";
import type { ReactNode } from "react";

/** A multi-line string is stored as JSON, and reads better with its line breaks back. */
function unfolded(value: string): string {
  return value.startsWith('"') ? value.replace(/\\./g, (pair) => (pair === "\\n" ? "\n" : pair)) : value;
}

/** Two values, one over the other, with the words that differ marked. */
export function Difference({ before, after }: { before?: string | undefined; after?: string | undefined }): ReactNode {
  const parts = diffWordsWithSpace(unfolded(before ?? ""), unfolded(after ?? ""));
  const comparable = before !== undefined && after !== undefined && !before.startsWith("(") && !after.startsWith("(");
  const side = (other: "added" | "removed"): ReactNode[] =>
    parts.map((part, index) => {
      if (part[other]) return null;
      return comparable && (part.added || part.removed) ? <mark key={index}>{part.value}</mark> : part.value;
    });
  return (
    <span className="difference">
      {before !== undefined && <del>{side("added")}</del>}
      {after !== undefined && <ins>{side("removed")}</ins>}
    </span>
  );
}
