/** Judges a Helm release that an apply would fail on, or would leave unlike git. All of it is pure. */
import { shellCommand, some } from "../base/words.ts";
import { actionOf, type ResourceChange } from "../engine/formats/plan.ts";
import type { ArgumentFix } from "../ledger/hold-fixes.ts";
import type { Objection } from "../ledger/records.ts";
import { givesValue, pathsIn, SETS, valuesBeyond } from "../provider/helm-arguments.ts";
import { kindsTiedToInstall } from "../provider/helm-first-install.ts";
import {
  type History,
  hasSameContent,
  isSettled,
  rewritesRelease,
  upgradeBase,
  wasDeployed,
} from "../provider/helm-history.ts";
import type { Release } from "../provider/helm-release.ts";
import { alike, isEmpty, isZero, valueAt } from "../provider/values.ts";

const FIX = "holdfast fix --from-holds";
const VALUES = ["values", ...SETS, "set_wo_revision"];

export interface PlannedRelease {
  stack: string;
  resource: ResourceChange;
  history: History;
  /** Whether the latest revision is provably from a run of this stack that has ended. */
  ours: boolean;
}

/** What lets the next plan go on, and deletes nothing. */
export interface Repair {
  /** Mark the pending revision as failed, as Helm would have had it lived. */
  unlock: boolean;
  /** Import the release, which its failed install left out of the state. */
  adopt: boolean;
}

/** For a release that Helm would refuse to work on. */
export function judgeStatus(release: PlannedRelease): Repair | Objection | undefined {
  const { resource, history, ours } = release;
  const { latest } = history;
  const action = actionOf(resource);
  const pending = latest.status.startsWith("pending");
  if (latest.status === "deployed" || action === "forget") return undefined;
  if (pending && !ours) return mayBeRunning(history);
  // An uninstall works whatever the status.
  if (action === "delete" || action === "replace") return undefined;

  const installs = action === "create" && !rewritesRelease(resource);
  const reinstalls = installs && valueAt(resource.change.after, ["replace"]) === true;
  if (!pending && !isSettled(latest))
    return reinstalls && latest.status === "uninstalled" ? undefined : halfUninstalled(history, installs);
  if (installs && !reinstalls) return leftByInstall(release, pending);
  return pending ? { unlock: true, adopt: false } : undefined;
}

/** A run was killed after its upgrade and before it wrote the state, and git has since gone back. */
export function judgeUnrecorded({ resource, history }: PlannedRelease): Objection | undefined {
  const { latest, applied, lost } = history;
  if (!staysAsItIs(resource) || latest.byHand || (lost === undefined && hasSameContent(applied, latest)))
    return undefined;
  const reason = `${describe(history)} is at revision ${latest.revision}, from an apply that its state does not have, so the plan does not see it`;
  if (lost !== undefined) return { guard: "release", reason: `${reason}. To upgrade it, change its description` };
  return {
    guard: "release",
    reason: `${reason}. Git has revision ${applied.revision}`,
    commands: [rollback(history, applied)],
  };
}

/** `leftovers` are from a failed upgrade, and git has dropped them. Another upgrade would not remove them. */
export function objectToLeftovers(history: History, leftovers: string[]): Objection {
  const reason = `a failed upgrade of ${describe(history)} has left ${some(leftovers)}, which git does not have and only a rollback takes back`;
  return { guard: "release", reason, commands: [rollback(history, upgradeBase(history))] };
}

/** Given no values at all, Helm keeps the earlier ones. */
export function judgeKeptValues({ resource, history }: PlannedRelease): Objection | undefined {
  const { before, after, after_unknown, importing } = resource.change;
  const has = (values: unknown, names: string[]): boolean =>
    names.some((name) => [valueAt(values, [name])].flat().some((one) => !isZero(one)));
  const base = upgradeBase(history);
  const gaveSome = importing || has(before, VALUES) || (base !== history.applied && !base.byHand);
  const givesNone = !has(after, [...VALUES, "reset_values", "reuse_values"]) && !has(after_unknown, VALUES);
  if (actionOf(resource) !== "update" || !gaveSome || !givesNone || isEmpty(base.values.given)) return undefined;
  const reason = importing
    ? `${resource.address} gives no values, so Helm would keep those that the imported release has (${some(pathsIn(base.values.given).map((path) => path.join(".")))}): give them in git, or drop them with reset_values`
    : `${resource.address} gives no values any more, so Helm would keep those of revision ${base.revision}, unless it sets reset_values`;
  return { guard: "release", reason, commands: [FIX], argument: { address: resource.address, name: "reset_values" } };
}

/** The provider sends `set_wo` only when its revision changes, and Helm drops what an upgrade does not give again. */
export function judgeWriteOnlyValues({ resource, history }: PlannedRelease): Objection | undefined {
  const { before, after } = resource.change;
  const [was, is] = [before, after].map((values) => valueAt(values, ["set_wo_revision"]));
  const gives = (name: string): boolean => [valueAt(after, [name])].flat().some((one) => !isZero(one));
  const keeps = !gives("reset_values") && (gives("reuse_values") || !["values", ...SETS].some(gives));
  if (actionOf(resource) !== "update" || !is || was !== is || keeps) return undefined;
  const givesNow = givesValue(after);
  const lost = valuesBeyond(before, history.applied).filter((path) => !givesNow(path));
  if (lost.length === 0) return undefined;
  const reason = `the upgrade of ${resource.address} would drop its write-only values (${some(lost.map((path) => path.join(".")))}): raise its set_wo_revision, so that the provider sends them again`;
  return { guard: "release", reason };
}

export function objectToEditedChart(argument: ArgumentFix, edited: string[]): Objection {
  const reason = `the chart of ${argument.address} is not the one deployed (${some(edited)}), and the plan does not see that: it needs a new version, or a checksum in the release's description`;
  return { guard: "chart", reason, commands: [FIX], argument };
}

export function objectToEditedDependency(address: string, edited: string[]): Objection {
  const reason = `the chart of ${address} is not the one deployed (${some(edited)}), and no checksum covers its file:// dependencies: raise the chart's version`;
  return { guard: "chart", reason };
}

/** Whether the release is in the state, and stays there with no upgrade. */
export function staysAsItIs(resource: ResourceChange): boolean {
  const action = actionOf(resource);
  return action === undefined || action === "move";
}

/** Whether the plan upgrades a release whose latest upgrade failed. */
export function followsFailure({ resource, history }: PlannedRelease): boolean {
  return history.latest.status === "failed" && wasDeployed(upgradeBase(history)) && actionOf(resource) === "update";
}

/** Whether such an upgrade asks for the applied revision again. */
export function onlyRetries({ resource, history }: PlannedRelease): boolean {
  const { before, after } = resource.change;
  const isSame = (name: string): boolean => alike(valueAt(before, [name]), valueAt(after, [name]));
  return (
    [...VALUES, "chart", "repository", "description"].every(isSame) &&
    valueAt(after, ["version"]) === valueAt(history.applied.chart.metadata, ["version"])
  );
}

function mayBeRunning(history: History): Objection {
  const { status, byHand, storage } = history.latest;
  const base = upgradeBase(history);
  const who = byHand?.toLowerCase() ?? "an apply that Holdfast does not know";
  const reason = `${describe(history)} is ${status} since ${storage.metadata.creationTimestamp}, by ${who}. Let that finish; the command is for when it is dead`;
  return { guard: "release", reason, commands: [wasDeployed(base) ? rollback(history, base) : uninstall(history)] };
}

/** A rollback makes again what the uninstall has deleted, and keeps the rest. */
function halfUninstalled(history: History, installs: boolean): Objection {
  const reason = `${describe(history)} is ${history.latest.status}, and git still has it. Once no uninstall is running, ${installs ? "finish that" : "bring it back"}`;
  return { guard: "release", reason, commands: [installs ? uninstall(history) : rollback(history, history.latest)] };
}

function leftByInstall({ stack, resource, history, ours }: PlannedRelease, pending: boolean): Repair | Objection {
  const { name, latest } = history;
  if (!ours || latest.revision > 1) {
    const reason = `${describe(history)} exists as ${latest.status}, and is not in the state. Import it, or uninstall it`;
    const adopt = importCommand(stack, resource.address, `${name.namespace}/${name.name}`);
    return { guard: "release", reason, commands: [adopt, uninstall(history)] };
  }
  if (upgradeCompletes(latest)) return { unlock: pending, adopt: true };
  const reason = `an earlier run left ${describe(history)} in ${latest.status}, and an upgrade would skip what its chart does only on an install`;
  return { guard: "release", reason, commands: [uninstall(history)] };
}

/** Whether an upgrade does all that an install would have. */
function upgradeCompletes({ hooks, templates }: Release): boolean {
  const runsOnUpgradeToo = (events: string[]): boolean =>
    events.every((event) => events.includes(event.replace("-install", "-upgrade")));
  return hooks.every(runsOnUpgradeToo) && kindsTiedToInstall(templates).size === 0;
}

function describe({ name }: History): string {
  return `the Helm release ${name.namespace}/${name.name}`;
}

function rollback({ name }: History, { revision }: Release): string {
  return shellCommand("helm", "rollback", name.name, String(revision), "--namespace", name.namespace);
}

export function uninstall({ name }: Pick<History, "name">): string {
  return shellCommand("helm", "uninstall", name.name, "--namespace", name.namespace);
}

export function importCommand(stack: string, address: string, id: string): string {
  return shellCommand("holdfast", "exec", stack, "--", "import", address, id);
}
