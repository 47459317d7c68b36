/** From one resource of a plan to its findings. */
import { relative } from "node:path";
import { UserError } from "../../base/errors.ts";
import { actionOf, type Plan, type ResourceChange } from "../../engine/formats/plan.ts";
import { positionOf } from "../../hcl/position.ts";
import type { ObjectStamp } from "../../ledger/drift-records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { type Difference, differencesOf, formatAttribute } from "../../provider/differences.ts";
import { patchedField, typedField } from "../../provider/field-map.ts";
import { type Field, formatField } from "../../provider/fields.ts";
import { type Identity, identityOf } from "../../provider/identity.ts";
import { shapeOf } from "../../provider/openapi.ts";
import { kindOfType } from "../../provider/resource-types.ts";
import { startsWith, valueAt } from "../../provider/values.ts";
import { appliesOnTheServer } from "../conflicts/predict.ts";
import { type Conflict, conflictsOf } from "../conflicts/server-side-apply.ts";
import { isMarked, type RawFinding } from "../finding.ts";
import type { Causes } from "./causes.ts";
import { volatileCall } from "./unstable.ts";

export interface DiagnosisContext {
  plan: Plan;
  clusters: Clusters;
  causes: Causes;
  /** Turns a path that is relative to the engine's directory into one that a person can open. */
  locate(file: string): string;
  signal: AbortSignal | undefined;
  /** Gets, by address, a stamp of each object that is compared with git apart from the plan. */
  compared?: Map<string, ObjectStamp[]>;
}

/** Empty for a resource that changes only because something that it refers to does. */
export async function rawFindingsFor(resource: ResourceChange, context: DiagnosisContext): Promise<RawFinding[]> {
  const action = actionOf(resource);
  if (action === "create") return [missing(resource, context.plan)];
  const identity = identityOf(resource.type, resource.change.before);
  const differences = action === "update" || action === "replace" ? differencesOf(resource) : [];
  const unstable = differences.map((difference) => unstableFinding(resource, difference, context));
  const known = differences.filter(({ unknown }, at) => !unknown && !unstable[at]);

  const conflicts = (identity && (await findConflicts(resource, identity, context).catch(context.causes.note))) ?? [];
  const covers = ({ attribute }: Conflict, { steps }: Difference): boolean => startsWith(steps, attribute);
  const rest = known.filter((difference) => !conflicts.some((conflict) => covers(conflict, difference)));
  const explained = await explainDifferences(resource, rest, context);
  return [
    ...unstable.flatMap((raw) => raw ?? []),
    ...conflicts.map((conflict) => (known.some((one) => covers(conflict, one)) ? conflict.raw : latent(conflict.raw))),
    ...explained,
  ].map((raw) => ({ object: identity?.object, ...raw }));
}

/** One finding for each difference, with its cause where the cluster or the source tells that. */
export async function explainDifferences(
  resource: ResourceChange,
  differences: Difference[],
  context: DiagnosisContext,
): Promise<RawFinding[]> {
  const identity = identityOf(resource.type, resource.change.before);
  const plain = (evidence: string): RawFinding[] =>
    differences.map((difference) => unexplainedFinding(resource, difference, evidence));
  return identity === undefined || differences.length === 0
    ? plain("the plan shows a difference, and it is not in a Kubernetes object")
    : await explain(resource, identity, differences, context).catch((error: unknown) => {
        context.causes.note(error);
        return plain(`the plan shows a difference; its cause was not looked for: ${(error as Error).message}`);
      });
}

/** For a change that no attribute accounts for. */
export function wholeResourceFinding(resource: ResourceChange): RawFinding {
  const { address, type, change, action_reason: reason } = resource;
  const evidence = `the plan would ${actionOf(resource)} it${reason ? ` (${reason.replaceAll("_", " ")})` : ""}`;
  return {
    address,
    type,
    path: "",
    cause: "unknown",
    object: identityOf(type, change.before ?? change.after)?.object,
    evidence,
  };
}

/**
 * A resource that the plan would create. It is reported as deleted only for Kubernetes and Helm, because other
 * providers also report an edited object as gone.
 */
export function missing(resource: ResourceChange, plan: Plan): RawFinding {
  const { address, type } = resource;
  const vanished = plan.resource_drift?.find(
    (drift) => drift.address === address && drift.change.actions.includes("delete"),
  );
  const object = identityOf(type, vanished?.change.before)?.object;
  if (!vanished || !(object || type === "helm_release")) return wholeResourceFinding(resource);
  return {
    address,
    type,
    path: "",
    cause: "deleted",
    object,
    evidence: "it is in the state, and the refresh did not find it",
  };
}

async function findConflicts(
  resource: ResourceChange,
  identity: Identity,
  { clusters, causes: { isPerson }, signal }: DiagnosisContext,
): Promise<Conflict[]> {
  if (!appliesOnTheServer(resource) || !["update", undefined].includes(actionOf(resource))) return [];
  const planned = identityOf(resource.type, resource.change.after) ?? identity;
  return conflictsOf((await clusters.of(resource)).client, resource, planned, { latent: true, isPerson, signal });
}

function latent(raw: RawFinding): RawFinding {
  return { ...raw, latent: true, evidence: `the plan does not show it, but ${raw.evidence}` };
}

export function unstableFinding(
  resource: ResourceChange,
  difference: Difference,
  { clusters, locate }: DiagnosisContext,
): RawFinding | undefined {
  const call = volatileCall(clusters.root, resource, difference);
  if (call === undefined) return undefined;
  const { file, node } = call;
  const at = `${locate(relative(clusters.root.directory, file.filename))}:${positionOf(file, node.start).line}`;
  const raw = unexplainedFinding(resource, difference, `${node.name}() at ${at} gives a new value in every plan`);
  return { ...raw, cause: "unstable", actor: `${node.name}()`, at };
}

function unexplainedFinding(resource: ResourceChange, difference: Difference, evidence: string): RawFinding {
  const { steps, foundAt, wanted, found, secret } = difference;
  const { address, type } = resource;
  const sensitive = secret || isMarked(resource, "before", foundAt) || isMarked(resource, "after", steps);
  const path = formatAttribute(type, steps);
  return { address, type, path, cause: "unknown", wanted, found, sensitive, evidence, difference };
}

async function explain(
  resource: ResourceChange,
  { object, form, manager }: Identity,
  differences: Difference[],
  { clusters, causes, signal }: DiagnosisContext,
): Promise<RawFinding[]> {
  const { type, change } = resource;
  const { client } = await clusters.of(resource);
  const live = await client.get(object, { signal });
  if (live === undefined) throw new UserError(`the object of ${resource.address} went away after the plan`);
  const shape = kindOfType(type) && (await shapeOf(client, object));
  const fields = differences.map((difference): Field | undefined => {
    if (shape) return typedField(difference, change.before, live, shape);
    if (form === "patch") return patchedField(difference, change.before, live);
    return manifestField(difference, live);
  });
  const mapped = fields.filter((field) => field !== undefined);
  const subject = { client, object, live, signal };
  const attributions = await causes.of(subject, mapped, manager);
  return differences.map((difference, at) => {
    const raw = unexplainedFinding(
      resource,
      difference,
      "the plan shows a difference in an attribute that is no field of the object",
    );
    const field = fields[at];
    if (field === undefined) return raw;
    const values = { wanted: field.wanted, found: valueAt(live, field.steps) };
    return {
      ...raw,
      ...values,
      ...attributions[mapped.indexOf(field)],
      field: formatField(field, live),
      patchTarget: { subject, field },
    };
  });
}

/** A manifest uses Kubernetes' own field names, but holds an int-or-string field as a string. */
function manifestField({ foundAt, wanted }: Difference, live: unknown): Field {
  const steps = foundAt.slice(1);
  const numeric = typeof valueAt(live, steps) === "number" && /^-?\d+$/.test(String(wanted));
  return { steps, wanted: numeric ? Number(wanted) : wanted };
}
