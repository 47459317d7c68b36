import picomatch from "picomatch";
import { UserError } from "../../base/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeError } from "../../kube/errors.ts";
import type { ManagedFieldsEntry } from "../../kube/objects.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import { type CountsAddition, type Field, ownersOf } from "../../provider/fields.ts";
import { sameAmount } from "../../provider/quantities.ts";
import { alike, includes, isAbsent, isEmpty, isZero, textAt, valueAt } from "../../provider/values.ts";
import { admissionRequestFor, type Mutators, readMutators, suspectsAmong } from "./admission.ts";
import { type DryRunResult, type Operation, type Subject, tryFields } from "./dry-run.ts";

const PEOPLE = ["kubectl*", "k9s*", "lens", "openlens", "freelens", "headlamp*"];
/**
 * Field managers that count as ours, besides the resource's own. `before-first-apply` stands for whoever wrote before
 * managers were tracked.
 */
const OURS = /^(holdfast|helm|terraform-provider-helm.*|before-first-apply)$/;
/** Kubernetes' own controllers fill in again what an apply has taken out. */
const CONTROL_PLANE = /^(kube-controller-manager|kube-scheduler|kube-apiserver|clusterrole-aggregation-controller)$/;
/** The actor where no policy or webhook matches: defaults, pruning and the built-in admission plugins. */
export const API_SERVER = "kube-apiserver";

export type Attribution = Pick<Finding, "cause" | "actor" | "changedAt" | "evidence" | "createOnly" | "mutator">;

/** A request to scale leaves a zero out, so it takes the field from its owner and gives it to nobody. */
const PARKED: Attribution = {
  cause: "manual",
  evidence: "it was scaled to zero, and Kubernetes does not record by whom",
};

/** Finds out why fields differ, using only reads and dry runs. Use one instance for a whole plan. */
export class Causes {
  /** What could not be found out, and why. */
  readonly notes = new Set<string>();
  readonly isPerson: (manager: string) => boolean;
  readonly #mutators = new Map<KubeClient, Promise<Mutators>>();

  constructor(manualManagers: readonly string[]) {
    this.isPerson = personMatcher(manualManagers);
  }

  /** The cause of each field's difference. `manager` is the field manager that the resource writes as. */
  async of(subject: Subject, fields: readonly Field[], manager?: string): Promise<Attribution[]> {
    const { live } = subject;
    const updates = await tryFields(subject, fields, "UPDATE");
    const cases = fields.map((field, at) => {
      const owners = ownersOf(live, field.steps);
      const other = owners.find((owner) => !this.#isOurs(owner, manager));
      return { field, found: valueAt(live, field.steps), update: updates[at], owners, other };
    });
    const open = cases.filter(({ field, found, update, other }) => !other && !mutates(update, field, found));
    const creates = await tryFields(
      subject,
      open.map(({ field }) => field),
      "CREATE",
    );
    const attributions: Attribution[] = [];
    for (const one of cases) {
      const { field, found, update, owners, other } = one;
      const create = creates[open.indexOf(one)];
      // If another manager owns the field, blame admission only if it turns git's value into the live one.
      if (mutates(update, field, found) && (!other || alike(update.stored, found))) {
        attributions.push(await this.#admission(subject, field, "UPDATE"));
      } else if (other) attributions.push(this.#owned(other));
      else if (mutates(create, field, found)) attributions.push(await this.#admission(subject, field, "CREATE"));
      else if (owners.length === 0 && found === 0 && field.steps.join(".") === "spec.replicas")
        attributions.push(PARKED);
      else attributions.push(this.#unexplained(found, owners, [update, create]));
    }
    return attributions.map((attribution, at) => asNormalized(attribution, cases[at]?.field.wanted, cases[at]?.found));
  }

  /**
   * A person's additions always count. A controller's count only before an apply that could remove them: one that
   * `replaces` lists, or the whole object. Its labels, annotations and finalizers never do, since it adds them again.
   */
  countsAdditions(replaces?: "lists" | "object", own?: string): CountsAddition {
    return (manager, steps, live) => {
      if (this.isPerson(manager)) return true;
      if (!replaces || manager === "" || manager === own || OURS.test(manager)) return false;
      if (steps[0] === "status" || steps.includes("metadata")) return false;
      // An autoscaler writes under the control plane's name.
      if (CONTROL_PLANE.test(manager) && steps.join(".") !== "spec.replicas") return false;
      const inList = steps.some((step) => typeof step === "number") || Array.isArray(valueAt(live, steps));
      return replaces === "object" || inList;
    };
  }

  /** For `.catch()`: a problem with the cluster becomes a note, and any other error is rethrown. */
  readonly note = (error: unknown): undefined => {
    if (!(error instanceof UserError)) throw error;
    this.notes.add(error.message);
    return undefined;
  };

  /** A resource that shares a person's name, as `kubectl`, only ever applies on the server. `kubectl scale` does not. */
  #isOurs({ manager = "", operation }: ManagedFieldsEntry, own: string | undefined): boolean {
    return manager === own ? operation === "Apply" || !this.isPerson(manager) : OURS.test(manager);
  }

  #owned({ manager = "", time, subresource }: ManagedFieldsEntry): Attribution {
    return {
      cause: this.isPerson(manager) ? "manual" : "controller",
      actor: manager,
      changedAt: time,
      evidence: `field manager ${manager} owns it${subresource ? `, through the ${subresource} subresource` : ""}`,
    };
  }

  async #admission(subject: Subject, field: Field, operation: Operation): Promise<Attribution> {
    const { client, live, signal } = subject;
    const createOnly = operation === "CREATE";
    const result =
      field.wanted === undefined ? "that leaves it out gets it back" : "that sends git's value gets another back";
    const proof = `a dry-run ${createOnly ? "create" : "update"} ${result}`;
    const attribution: Attribution = { cause: "admission", evidence: proof };
    if (createOnly) Object.assign(attribution, { createOnly, changedAt: live.metadata.creationTimestamp });
    const mutators = this.#mutators.get(client) ?? readMutators(client, signal);
    this.#mutators.set(client, mutators);
    const [all, request] =
      (await Promise.all([mutators, admissionRequestFor(subject, operation)]).catch(this.note)) ?? [];
    if (!all || !request) return attribution;
    const word = textAt(valueAt(live, field.steps), "name") ?? field.steps.findLast((step) => typeof step === "string");
    const suspects = suspectsAmong(all, request, word ?? "");
    if (!suspects) {
      const evidence = `${proof}; no policy or webhook matches, so it is a default or a built-in plugin`;
      return { ...attribution, actor: API_SERVER, evidence };
    }
    const actor = suspects.names.join(", ");
    return { ...attribution, actor, mutator: suspects.kind, evidence: `${proof}; matching ${suspects.kind}: ${actor}` };
  }

  #unexplained(found: unknown, [owner]: ManagedFieldsEntry[], trials: (DryRunResult | undefined)[]): Attribution {
    const rejection = trials.find((trial) => trial !== undefined && "refused" in trial)?.refused;
    if (rejection) this.notes.add(describeRejection(rejection));
    const admission = rejection ? "admission could not be ruled out" : "admission leaves it alone";
    const writer = isEmpty(found)
      ? "it was removed, and Kubernetes does not record by whom"
      : owner
        ? `it was last written by ${owner.manager}, so either an input has changed or it was applied from elsewhere`
        : "no field manager owns it";
    return { cause: "unknown", evidence: `${writer}; ${admission}` };
  }
}

function mutates(trial: DryRunResult | undefined, { wanted }: Field, found: unknown): trial is { stored: unknown } {
  if (trial === undefined || "refused" in trial) return false;
  if (isZero(wanted) && isZero(trial.stored)) return false;
  // The live object lacks the field but the dry run keeps it, so admission did not remove it.
  if (isAbsent(found) && !isAbsent(trial.stored)) return false;
  return wanted === undefined || !includes(trial.stored, wanted);
}

function asNormalized(attribution: Attribution, wanted: unknown, found: unknown): Attribution {
  if (attribution.cause !== "admission" || !sameAmount(wanted, found)) return attribution;
  return { cause: "normalized", evidence: "it is the same amount, and a dry run spells it the server's way" };
}

/** The message of a validation error quotes values, which may be secret, so only its reason is given. */
function describeRejection({ status, reason, message }: KubeError): string {
  return `a dry run was refused: ${status === 400 || status === 422 ? reason : message}`;
}

/** Tells whether a field manager is a person's tool. */
export function personMatcher(manualManagers: readonly string[]): (manager: string) => boolean {
  const matches = picomatch([...PEOPLE, ...manualManagers], { nocase: true });
  // Given a second argument, as by `filter`, picomatch answers with an object.
  return (manager) => matches(manager);
}
