import { digest } from "../base/digest.ts";
import { destroyedLines } from "../ledger/destroyed-text.ts";
import type { Finding } from "../ledger/drift-records.ts";
import type { Health } from "../ledger/health.ts";
import type { Hold, Objection } from "../ledger/records.ts";
import type { NotifySettings } from "./settings.ts";

/** The part of a `FleetStatus` that is worth telling. */
export interface Observed {
  revision: string;
  hold?: Hold | undefined;
  stacks: readonly ObservedStack[];
}

interface ObservedStack {
  path: string;
  state: string;
  reasons: readonly string[];
  approval?: string | undefined;
  hold?: Hold | undefined;
  findings?: readonly Finding[] | undefined;
  health?: Health | undefined;
  healthReasons?: readonly string[] | undefined;
}

/** Stacks that entered one state for one cause. */
export interface Change {
  state: string;
  cause: string;
  /** Empty where the change is the whole fleet's. `destroys` names what approving would delete or replace. */
  stacks: { path: string; reason?: string; approval?: string; destroys?: string[] }[];
  /** Releases a hold of the whole fleet. */
  approval?: string;
}

/** What a receiver has been told, and is still true: pairs of a stack and a hash of its trouble. */
export type Told = [path: string, trouble: string][];

const FLEET = "";
const NAMES_TOLD = 5;
const UNHEALTHY = "unhealthy";

const GUARDS: Partial<Record<Objection["guard"], string>> = {
  protected: "the plan destroys a protected resource",
  "max-destroy": "the plan destroys too many resources",
  empties: "the plan leaves the stack empty",
  budget: "the sync is over its destroy budget",
  approve: "every plan needs approval",
  conflict: "the apply would meet a field manager conflict",
  policy: "the policy vetoed the plan",
};

interface Trouble {
  /** Equal for as long as there is nothing new to say. */
  identity: unknown;
  cause: string;
  reason?: string | undefined;
}

function troublesOf({ state, reasons, approval, hold, findings = [] }: ObservedStack): Trouble[] {
  const reason = reasons[0]?.split("\n")[0] ?? state;
  if (state === "drifted" && findings.length > 0) {
    return findings.map(({ cause, actor, path, address }) => {
      return {
        identity: [cause, actor],
        cause: `${cause}${actor ? ` by ${actor}` : ""}`,
        reason: path || address,
      };
    });
  }
  const guard = state === "held" ? hold?.objections[0]?.guard : undefined;
  const shared = guard && GUARDS[guard];
  // An error's wording varies from one try to the next, so it is no part of the identity. A new plan to approve is.
  return [{ identity: approval, cause: shared ?? reason, reason: shared && reason }];
}

/** Without the object's name and its counts, so that one bad image in many stacks is one cause. */
function sharedPartOf(healthReason: string): string {
  return healthReason.replace(/^\S+ \S+: (\d+ of \d+ ready, )?/, "");
}

/**
 * What is new since `told`. A stack that is only on its way (pending, running, blocked) keeps what was told of it, so
 * a retry that fails again is no news.
 */
export function newsSince(told: Told, fleet: Observed, settings: NotifySettings): { changes: Change[]; told: Told } {
  const before = new Map<string, Set<string>>();
  for (const [path, trouble] of told) before.set(path, (before.get(path) ?? new Set()).add(trouble));
  const wanted = new Set<string>(settings.states);
  const groups = new Map<string, Change>();
  const next: Told = [];
  const group = (state: string, cause: string): Change => {
    const key = `${state} ${cause}`;
    const change = groups.get(key) ?? { state, cause, stacks: [] };
    groups.set(key, change);
    return change;
  };

  if (fleet.hold && wanted.has("held")) {
    const cause = fleet.hold.objections[0]?.reason ?? "the fleet collapsed";
    if (!before.has(FLEET)) group("held", cause).approval = fleet.hold.approval;
    next.push([FLEET, "held"]);
  } else if (before.has(FLEET) && settings.recoveries) group("converged", "the fleet is no longer held");

  // While the fleet is held, its stacks' states say nothing about them.
  if (fleet.hold) return { changes: [...groups.values()], told: [...next, ...told.filter(([path]) => path !== FLEET)] };

  for (const stack of fleet.stacks) {
    const { path, state, approval, hold } = stack;
    const known = before.get(path) ?? new Set<string>();
    // Health is told apart from the state. It stays told while a fix is applied and comes up.
    const wasUnhealthy = known.delete(UNHEALTHY) && state !== "removed";
    if (stack.health === "healthy") {
      if (wasUnhealthy && settings.recoveries) group("healthy", "working again").stacks.push({ path });
    } else if (wasUnhealthy) next.push([path, UNHEALTHY]);
    else if (stack.health === UNHEALTHY && wanted.has(UNHEALTHY)) {
      const [reason = UNHEALTHY] = stack.healthReasons ?? [];
      group(UNHEALTHY, sharedPartOf(reason)).stacks.push({ path, reason });
      next.push([path, UNHEALTHY]);
    }

    if (state === "converged") {
      if (known.size > 0 && settings.recoveries) group(state, "true to git again").stacks.push({ path });
    } else if (!wanted.has(state)) {
      for (const trouble of known) next.push([path, trouble]);
    } else {
      const troubles = new Map(troublesOf(stack).map((one) => [digest([state, one.identity]).slice(0, 8), one]));
      const destroys = hold?.destroys && destroyedLines(hold.destroys, NAMES_TOLD).map((line) => line.trim());
      for (const [trouble, { cause, reason }] of troubles) {
        if (!known.has(trouble)) group(state, cause).stacks.push({ path, reason, approval, destroys });
        next.push([path, trouble]);
      }
    }
  }
  const good = ({ state }: Change): number => Number(state === "converged" || state === "healthy");
  const changes = [...groups.values()].sort((a, b) => good(a) - good(b) || b.stacks.length - a.stacks.length);
  return { changes, told: next };
}
