/** Finds the Vault secrets that a stack writes and someone has rotated or deleted. They plan clean. */
import { Causes } from "../../drift/diagnose/causes.ts";
import type { Diagnosis } from "../../drift/diagnose/diagnose.ts";
import { rotationIn } from "../../drift/live/live-changes.ts";
import { VERSIONED_SECRET } from "../../drift/live/vault-secrets.ts";
import { actionOf, type Plan, type ResourceChange } from "../../engine/formats/plan.ts";
import { installedModules } from "../../engine/installed-modules.ts";
import { ignoredPaths } from "../../hcl/ignore-changes.ts";
import { readVaultData } from "../../outside/vault-data.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { allModules, blocksIn, callsOf, type Module } from "../../provider/configuration.ts";
import { valueAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { planSiteOf } from "../plan-site.ts";
import { lastApplyOf } from "./baseline.ts";

/** Adds them to `diagnosis`. */
export async function addRotations(
  run: Run,
  { plan, clusters }: { plan: Plan; clusters: Clusters },
  diagnosis: Pick<Diagnosis, "rawFindings" | "notes">,
): Promise<void> {
  const { engine, engineEnvironment } = run;
  const secrets = plan.resource_changes?.filter(
    (resource) => resource.type === VERSIONED_SECRET && resource.mode === "managed" && !actionOf(resource),
  );
  if (!secrets?.length) return;
  const modules = allModules(clusters.root, installedModules(engineEnvironment.places()));
  const { note, notes } = new Causes([]);
  const context = {
    last: await lastApplyOf(run, await engine.state()),
    drifted: new Map(plan.resource_drift?.map((resource) => [resource.address, resource])),
    readSecret: (resource: ResourceChange) => readVaultData(resource, { clusters, ...planSiteOf(run) }).catch(note),
  };
  for (const resource of secrets.filter((one) => !isOnlySeeded(one, modules))) {
    const asUpdate = { ...resource, change: { ...resource.change, actions: ["update" as const] } };
    for (const { part, fate: _fate, ...finding } of await rotationIn(asUpdate, context)) {
      const evidence = part ? `it differs from git in ${part.at}: ${finding.evidence}` : finding.evidence;
      diagnosis.rawFindings.push({ ...finding, evidence });
    }
  }
  diagnosis.notes.push(...notes);
}

/** Whether the resource's author has said that the data is for others to change. */
function isOnlySeeded({ module_address, type, name, change }: ResourceChange, modules: Module[]): boolean {
  const module = modules.find(({ calls }) => calls.join(".") === callsOf(module_address).join("."));
  const ignored = (module ? blocksIn(module, ["resource", type, name]) : []).flatMap(({ node }) => ignoredPaths(node));
  return (
    valueAt(change.after, ["disable_read"]) === true ||
    ignored.some(([first]) => !first || (first.kind === "name" && first.name.startsWith("data_json")))
  );
}
