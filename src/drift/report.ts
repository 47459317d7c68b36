import { digest } from "../base/digest.ts";
import { groupBy } from "../base/group-by.ts";
import { shellCommand } from "../base/words.ts";
import type { Cause, Finding } from "../ledger/drift-records.ts";
import { isKeepable } from "./keepable.ts";

const POD = /^\.spec(\.jobTemplate\.spec)?\.template\.spec/;
const CONTAINER = /([cC]ontainers)\[[^\]]*\]/;
const RESTARTED = 'spec[0].template[0].metadata[0].annotations["kubectl.kubernetes.io/restartedAt"]';
const PUT_BACK = "or put it back with `holdfast sync --force`, if the controller has stopped";
const FIX = "holdfast fix --from-drift";

/** Findings with one cause, actor and field. */
export interface DriftGroup {
  /** The same for as long as the group exists. */
  id: string;
  cause: Cause;
  actor?: string | undefined;
  /** One line, such as `dns_config added by policy inject-ndots`. */
  title: string;
  /** The next command, where one settles it. */
  remedy?: string | undefined;
  /** What else a person can do, in words. */
  advice?: string | undefined;
  firstSeen: string;
  resources: number;
  stacks: string[];
  findings: (Finding & { stack: string })[];
}

/** A fleet's findings by cause, actor and field, the largest group first. */
export function groupFindings(
  stacks: readonly { path: string; findings?: readonly Finding[] | undefined }[],
): DriftGroup[] {
  const all = stacks.flatMap(({ path, findings = [] }) => findings.map((finding) => ({ ...finding, stack: path })));
  return [...groupBy(all, groupIdOf)]
    .map(([id, findings]): DriftGroup => {
      const [first] = findings;
      const paths = [...new Set(findings.map(({ stack }) => stack))];
      return {
        ...{ id, cause: first.cause, actor: first.actor, title: titleOf(first), ...remedyFor(first, paths) },
        firstSeen: findings.map(({ firstSeen }) => firstSeen).sort()[0] ?? first.firstSeen,
        resources: new Set(findings.map(({ stack, address }) => `${stack} ${address}`)).size,
        stacks: paths,
        findings,
      };
    })
    .sort(
      (a, b) => b.resources - a.resources || b.stacks.length - a.stacks.length || a.title.localeCompare(b.title, "en"),
    );
}

/**
 * The same pod field is one group across workloads and containers. Findings that need different remedies are grouped
 * apart.
 */
export function groupIdOf(finding: Finding): string {
  const { cause, actor, field, path, type, object, release, at } = finding;
  const where = field?.replace(POD, "$pod").replace(CONTAINER, "$1") ?? [
    path,
    path === "" ? (object?.kind ?? type) : type,
  ];
  const values = cause === "normalized" ? [finding.wanted, finding.found] : undefined;
  const remedy = [release, at, values, outlivesApply(finding), finding.returnedAfter !== undefined];
  return digest([cause, actor, where, verbOf(finding), remedy]).slice(0, 10);
}

/** A server-side apply removes only its own fields, so what a person has added to a manifest's object stays. */
export function outlivesApply({ type, cause, wanted }: Finding): boolean {
  return /^(kubernetes|kubectl)_manifest$/.test(type) && cause === "manual" && wanted === undefined;
}

/** Whether it is the mark of `kubectl rollout restart`, on a resource that the preset `rollout-restart` covers. */
export function isRestart({ path }: Finding): boolean {
  return path === RESTARTED;
}

function titleOf(finding: Finding): string {
  const { cause, actor, path, type, object, release } = finding;
  const within = release ? ` in Helm release ${release.name}` : "";
  if (path === "") return `${object?.kind ?? type} ${cause === "deleted" ? "is gone" : "would change"}${within}`;
  const name = nameOf(finding) + within;
  const by = actor ? ` by ${finding.mutator ? `${finding.mutator} ` : ""}${actor}` : "";
  switch (cause) {
    case "conflict":
      return `${name} is owned by ${actor}`;
    case "normalized":
      return `${name} is stored as ${finding.found}`;
    case "unstable":
      return `${name} comes from ${actor}`;
    case "unknown":
      return `${name} of ${type} differs`;
    default:
      return `${name} ${verbOf(finding)}${by}${finding.returnedAfter ? " again after a heal" : ""}`;
  }
}

function verbOf({ cause, wanted, found }: Finding): string {
  if (cause === "conflict" || cause === "unknown") return "";
  return wanted === undefined ? "added" : found === undefined ? "removed" : "set";
}

/** The last attribute of the path, with its map key or the name of its element. */
function nameOf({ path, field = "" }: Finding): string {
  const attribute = /(\w+)(\["(?:[^"\\]|\\.)*"\]|\[\d+\])?$/.exec(path)?.[0] ?? path;
  const [, list, element] = /\.(\w+)\[name=("[^"]*")\](?:\.value)?$/.exec(field) ?? [];
  return element === undefined ? attribute : `${list}[${element}]`;
}

function remedyFor(finding: Finding, stacks: string[]): Pick<DriftGroup, "remedy" | "advice"> {
  const { cause, release, wanted, found, at } = finding;
  const reapply = release
    ? shellCommand("helm", "rollback", release.name, String(release.revision), "--namespace", release.namespace)
    : shellCommand("holdfast", "sync", "--force", ...stacks);
  const keep = `\`${shellCommand("holdfast", "fix", "--keep", ...stacks)}\``;
  if (finding.unread) {
    const cure = finding.object
      ? "undo it by hand"
      : "have the stack write the secret again, with the value that is to stay";
    return { advice: `no plan shows it, and the next update would undo it: ${cure}` };
  }
  if (release && (cause === "admission" || cause === "controller")) {
    const advice = "set the chart's values so that it renders what the cluster has, or leaves the field out";
    return { advice: isKeepable(finding) ? `${advice}: ${keep} tries the first` : advice };
  }
  if (release && release.madeBy === undefined && wanted === undefined && found !== undefined) {
    return { advice: `the chart leaves it out, so no rollback removes it: take it out by hand, or try ${keep}` };
  }
  if (isRestart(finding)) {
    return { remedy: FIX, advice: "that offers the preset `rollout-restart`; undoing it would restart the pods again" };
  }
  if (outlivesApply(finding)) return { advice: `no apply removes it: take it out by hand, or keep it with ${keep}` };
  if (finding.byHand && !finding.latent) return { remedy: reapply, advice: `or keep it with ${keep}` };
  if (finding.type === "kubectl_manifest" && ["admission", "controller", "conflict"].includes(cause)) {
    const advice = `take the field out of the YAML${cause === "conflict" ? ", or set `force_conflicts`" : ""}`;
    return { advice: isKeepable(finding) ? `${advice}, or keep this value with ${keep}` : advice };
  }
  switch (cause) {
    case "admission":
      return { remedy: FIX };
    case "controller":
      return { remedy: FIX, advice: isKeepable(finding) ? `or keep this value with ${keep}, ${PUT_BACK}` : PUT_BACK };
    case "conflict":
      if (finding.type !== "kubernetes_manifest") return { advice: "set `force = true`, or give up the field" };
      return { remedy: FIX, advice: "that sets `force_conflicts`; or give up the field by taking it out of the HCL" };
    case "manual":
      return { remedy: reapply, advice: `or keep it with ${keep}` };
    case "deleted":
      return { remedy: reapply, advice: release ? undefined : `or take it out of the source with ${keep}` };
    case "normalized":
      return { advice: `write ${found} in place of ${wanted}` };
    case "unstable":
      return { advice: `replace the call at ${at}, or list the attribute in \`ignore_changes\`` };
    case "unknown":
      return {
        remedy: release ? reapply : shellCommand("holdfast", "plan", ...stacks),
        advice: `or, if it has changed outside git, keep it with ${keep}`,
      };
  }
}
