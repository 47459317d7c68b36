/**
 * The kubectl provider writes the new YAML into the state even if its update fails. The next plan is then clean, though
 * the object never got the change. Clearing its record of what it applied makes it plan that update again.
 */

import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { Causes } from "../../drift/diagnose/causes.ts";
import { kubectlFindings } from "../../drift/diagnose/kubectl-drift.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import { textAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { lastApplyOf } from "../live/baseline.ts";
import { clustersOf } from "../plan-site.ts";
import { type Planned, plan } from "../steps/plan.ts";
import { withCopyOfLocalState } from "./local-state.ts";

const APPLIED_HASH = /("yaml_incluster":\s*)("(?:[^"\\]|\\.)*")/g;

interface LostUpdate {
  resource: ResourceChange;
  paths: string[];
}

/** Plans again if there are any, so that the guards judge them as they do any update. */
export async function replanLostUpdates(run: Run, planned: Planned): Promise<Planned> {
  const { engine, log } = run;
  const lost = await lostUpdatesIn(run, planned);
  if (lost.length === 0) return planned;
  const named = some(lost.map(({ resource, paths }) => `${resource.address} (${some(paths)})`));
  const hashes = lost.map(({ resource }) => textAt(resource.change.before, "yaml_incluster"));
  // Version 3 of alekc's provider keeps no such hash.
  if (hashes.includes(undefined))
    throw new UserError(`an update failed, and its provider has recorded it as applied: ${named}`, {
      hint: "any change to the resource, even a comment in its YAML, makes the provider send it again",
    });
  log.enter("recover", `planning again what failed, and its provider has recorded as applied: ${named}`);
  // The text is edited, because parsing it would round large numbers.
  const state = (await engine.pullState())
    .replace(APPLIED_HASH, (all, key, value) => (hashes.includes(JSON.parse(value)) ? `${key}""` : all))
    .replace(/("serial":\s*)(\d+)/, (_, key, serial) => `${key}${Number(serial) + 1}`);
  await withCopyOfLocalState(run, () => engine.pushState(state, { force: false }));
  return { ...(await plan(run, planned.options)), orphans: planned.orphans };
}

/** Looks at the resources that plan clean after an apply that set out to change them and did not get through. */
async function lostUpdatesIn(run: Run, { plan, state }: Planned): Promise<LostUpdate[]> {
  const { request, signal, log } = run;
  const clean = (plan.resource_changes ?? []).filter((one) => one.type === "kubectl_manifest" && !actionOf(one));
  if (!state || clean.length === 0) return [];
  const { baseline, hasher } = await lastApplyOf(run, state);
  const suspects = clean.filter(({ address }) => baseline.attempted?.[hasher.address(address)]);
  const clusters = clustersOf(run, plan);
  const causes = new Causes(request.settings.drift.manualManagers);
  const lost: LostUpdate[] = [];
  for (const resource of suspects) {
    const findings = await kubectlFindings(resource, { plan, clusters, causes, locate: String, signal });
    const paths = findings.filter(({ wanted }) => wanted !== undefined).map(({ path }) => path);
    if (paths.length > 0) lost.push({ resource, paths });
  }
  for (const note of causes.notes) log.write(`while checking that the last updates have arrived: ${note}`);
  return lost;
}
