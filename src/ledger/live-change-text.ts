/** A live change in words, the same in a hold, a plan, a comment and the dashboard. */
import { shorten, utcMinute } from "../base/words.ts";
import { describeObject } from "../kube/objects.ts";
import type { LiveChange } from "./drift-records.ts";

const LONGEST_VALUE = 80;

const HEADINGS: Record<LiveChange["fate"], string> = {
  undone: "changed outside git, and the plan would undo it",
  overwritten: "changed outside git, and git changes it too",
  left: "changed outside git, and the plan leaves it",
};

export function byFate(live: readonly LiveChange[]): { heading: string; changes: LiveChange[] }[] {
  return Object.entries(HEADINGS)
    .map(([fate, heading]) => ({ heading, changes: live.filter((change) => change.fate === fate) }))
    .filter(({ changes }) => changes.length > 0);
}

/** `image of Deployment mail/web is "nginx:1.27" (set by keel, 2026-03-01 14:02 UTC), git has "nginx:1.25"`. */
export function describeLiveChange(change: LiveChange): string {
  const { address, object, path, part, cause, actor, changedAt } = change;
  const { wanted, found } = part ?? change;
  const thing = object ? describeObject(object) : address;
  if (path === "") return `${thing} is gone`;
  if (isUnknownPart(change))
    return `${thing} has changed both live and in git, and is too large to compare part by part`;
  const when = changedAt ? `, ${utcMinute(changedAt)}` : "";
  const who = actor ? ` (${cause === "admission" ? "admission: " : "set by "}${actor}${when})` : "";
  const field = fieldOf(change);
  if (field === undefined) return `${thing} was added${who}, git does not have it`;
  const live = found === undefined ? "was removed" : `is ${shorten(found, LONGEST_VALUE)}`;
  const git = change.deferred
    ? "and git's value is known only after apply"
    : wanted === undefined
      ? "git does not set it"
      : `git has ${shorten(wanted, LONGEST_VALUE)}`;
  return `${field} of ${thing} ${live}${who}, ${git}`;
}

export function isUnknownPart({ part }: LiveChange): boolean {
  return part !== undefined && part.wanted === undefined && part.found === undefined;
}

/** The field that was changed, for people. `undefined` where a whole object is gone or was added, or if it is not known. */
export function fieldOf(change: LiveChange): string | undefined {
  const { path, field, part, release } = change;
  if (isUnknownPart(change)) return undefined;
  // That is how an object is reported which only a later revision of its release has.
  if (path === "" || (release && field === ".metadata.name")) return undefined;
  const name = field?.replace(/^\.(spec\.(template\.spec\.)?)?/, "") ?? path;
  const within = part?.at ? (part.at.startsWith("[") ? part.at : ` (${part.at})`) : "";
  return name + within;
}
