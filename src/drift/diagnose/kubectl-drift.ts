/** The findings of a `kubectl_manifest`, from comparing its YAML with the live object. */
import { UserError } from "../../base/errors.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import { differencesOf } from "../../provider/differences.ts";
import { ownersOf } from "../../provider/fields.ts";
import { kubectlManagerOf } from "../../provider/identity.ts";
import { isProvidersEntry, removerOf } from "../../provider/kubectl-apply.ts";
import { asFound, asManifestChange } from "../../provider/kubectl-change.ts";
import { hasDrifted } from "../../provider/kubectl-fingerprint.ts";
import { declaredManifest, isIgnored, kubectlObjectOf } from "../../provider/kubectl-manifest.ts";
import { isAbsent, textAt } from "../../provider/values.ts";
import type { RawFinding } from "../finding.ts";
import { stampOf } from "../witness/object-stamp.ts";
import type { Causes } from "./causes.ts";
import { type DiagnosisContext, rawFindingsFor, unstableFinding } from "./resource-drift.ts";

export async function kubectlFindings(resource: ResourceChange, context: DiagnosisContext): Promise<RawFinding[]> {
  const { before, after } = resource.change;
  if (!before || !after) return rawFindingsFor(resource, context);
  const unstable = differencesOf(resource)
    .filter(({ steps }) => steps[0] === "yaml_body")
    .flatMap((difference) => unstableFinding(resource, difference, context) ?? []);
  // A YAML that is new in every plan says nothing of the object, so the last applied one stands in for it.
  const steady = unstable.length > 0 ? { ...resource, change: { ...resource.change, after: before } } : resource;
  const compared = await withLiveObject(steady, context).catch(context.causes.note);
  if (!compared) return unstable;

  const isSameYaml = textAt(before, "yaml_body") === textAt(steady.change.after, "yaml_body");
  const all = (await rawFindingsFor(compared, context)).map((raw) =>
    isSameYaml ? withKubectlUser(raw, before, context.causes) : raw,
  );
  const heeded = all.filter(({ path }) => !isIgnored(after, path));
  // The provider remembers what its apply got back, with all that the server and controllers had done to it by then.
  const drifted = hasDrifted(before);
  const changed = heeded.filter(
    (raw) => !isTheServersDoing(raw) && (drifted || raw.cause !== "controller" || !isAbsent(raw.wanted)),
  );
  const findings = changed.length === 0 && isSameYaml && drifted ? heeded : changed;
  // An apply sends the ignored fields too, and a clean plan makes none.
  const entangled = !actionOf(resource) || all.some((raw) => !heeded.includes(raw) && !isTheServersDoing(raw));
  return [...unstable, ...findings.map((raw) => ({ ...raw, ...(entangled && { entangled }) }))];
}

/** The resource's change as one from the live object to git's manifest. `replaces` is as for `countsAdditions`. */
export async function withLiveObject(
  resource: ResourceChange,
  { clusters, causes, signal, compared }: DiagnosisContext,
  replaces?: "lists" | "object",
): Promise<ResourceChange> {
  const { address, change } = resource;
  const [object, declared] = [kubectlObjectOf(change.before), declaredManifest(change.before)];
  if (!object || !declared) throw new UserError(`the YAML of ${address} cannot be read`);
  const { client } = await clusters.of(resource);
  const live = await client.get(object, { signal });
  if (!live) throw new UserError(`the object of ${address} went away after the plan`);
  compared?.set(address, [stampOf(object, live.metadata, client.now())]);
  const counts = causes.countsAdditions(replaces, kubectlManagerOf(change.before));
  return asManifestChange(resource, asFound(declared, live, counts));
}

/**
 * Names the person behind a change since the last apply that no other field manager accounts for. Their `kubectl apply`
 * may have removed the field, or with `--server-side` have written it under the provider's own name.
 */
export function withKubectlUser<Raw extends RawFinding>(raw: Raw, values: unknown, { isPerson }: Causes): Raw {
  const { subject, field } = raw.patchTarget ?? {};
  if (raw.cause !== "unknown" || !subject || !field) return raw;
  const removed = isAbsent(raw.found);
  const writer = removed ? removerOf(subject.live, field) : ownersOf(subject.live, field.steps)[0];
  if (!writer || !isPerson(writer.manager ?? "")) return raw;
  // After an update that failed, the state has a YAML that the object never got.
  if (isProvidersEntry(values, writer) && (removed || !(hasDrifted(values) || isAbsent(raw.wanted)))) return raw;
  const evidence = removed
    ? `${writer.manager} last applied the object, and left it out`
    : `field manager ${writer.manager} owns it. The provider has that name too, but did not apply this value`;
  return { ...raw, cause: "manual", actor: writer.manager, changedAt: writer.time, evidence };
}

export function isTheServersDoing({ cause }: RawFinding): boolean {
  return cause === "admission" || cause === "normalized";
}
