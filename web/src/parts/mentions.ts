/** Finds the stacks that a reason names. */

export interface Piece {
  text: string;
  isStack: boolean;
}

const LONGEST_NAME = 1024;
/** An id with one of these is no ordinary word. */
const DISTINCT = /[/@]/;
/** What stands around an id in the daemon's reasons. Elsewhere, a stack called `vault` or `plan` is only a word. */
const BEFORE =
  /(waits for|(inventory|apply|that) of|until|failed in|gives? to|looks like|which|(stacks?|outputs .*changed|\)):) $/;
const AFTER = /^($|[,.\n]| \(| and \d| (is|has|have|became|renamed|manages) )/;
/** `Deployment shop/web` is an object, even if a stack has that path. */
const KIND = /\b[A-Z]\w+ $/;

export function mentionsIn(text: string, stacks: ReadonlySet<string>): Piece[] {
  const pieces: Piece[] = [];
  const ends = [...text.matchAll(/[\s,:;)`]|\.(?=\s|$)|$/g)].map(({ index }) => index);
  let [done, next] = [0, 0];
  for (const { index: start } of text.matchAll(/(?<=^|[\s(])\S/g)) {
    while ((ends[next] ?? Infinity) <= start) next++;
    if (start < done) continue;
    let end: number | undefined;
    // An id may have spaces and commas in it, so the longest counts.
    for (let at = next; (ends[at] ?? Infinity) - start <= LONGEST_NAME; at++)
      if (stacks.has(text.slice(start, ends[at]))) end = ends[at];
    if (end === undefined) continue;
    const [before, name] = [text.slice(done, start), text.slice(start, end)];
    const isExpected = (BEFORE.test(before) || (done > 0 && before === ", ")) && AFTER.test(text.slice(end));
    if (!isExpected && (!DISTINCT.test(name) || KIND.test(before))) continue;
    pieces.push({ text: before, isStack: false }, { text: name, isStack: true });
    done = end;
  }
  return [...pieces, { text: text.slice(done), isStack: false }];
}
