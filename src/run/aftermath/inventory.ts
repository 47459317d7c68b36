/** Keeps the ledger's inventory of a stack true to its state. */
import { unlessBug } from "../../base/errors.ts";
import { alreadyExisting, EngineError } from "../../engine/errors.ts";
import { actionOf, type Plan } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import { judgeState, lineageOf } from "../../guard/state-identity.ts";
import { isSameCluster, type Touch, touchesOf } from "../../guard/touches.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { HoldFix } from "../../ledger/hold-fixes.ts";
import { keyOf, type Managed, type Owner } from "../../ledger/inventory.ts";
import { objectsIn, readRelease } from "../../provider/helm-release.ts";
import { describeManaged, importIdFor, isInCluster, managedInState } from "../../provider/managed.ts";
import type { Run } from "../context.ts";
import { recordRoutes } from "../guards/routes.ts";
import { AlreadyExists, type Outcome, skipped } from "../outcome.ts";
import { locatorOf } from "../plan-site.ts";
import { secrecyOf } from "../secrets/remembered.ts";
import { init } from "../steps/init.ts";
import { type Planned, readPlan } from "../steps/plan.ts";
import { inventoryTaken, madePending } from "../transitions.ts";

/**
 * `plan` says where the providers lead. Without it, each thing stays where the inventory had it. A stack whose plan is
 * `held` lays no claim to the state, which may be another's.
 */
export async function recordInventory(run: Run, state: State, plan: Plan = {}, { held = false } = {}): Promise<void> {
  const { request, ledger } = run;
  const { path } = request.stack;
  const before = (await ledger.inventory.of(path)).items;
  const known = new Map(before.map((managed) => [keyOf(managed), managed]));
  const byAddress = new Map(before.map((managed) => [`${managed.address} ${managed.object?.name}`, managed]));
  const changed = new Set(
    plan.resource_changes?.filter((one) => actionOf(one) !== undefined).map(({ address }) => address),
  );
  const leftOut = new Set(plan.leftOut);
  const locator = plan.configuration && locatorOf(run, plan);
  let items: Managed[] = [];
  for (const inState of managedInState(state)) {
    // Only the cluster knows a namespace that is implied.
    const implied =
      inState.object && !inState.object.namespace && byAddress.get(`${inState.address} ${inState.object.name}`);
    const named = implied ? { ...inState, object: implied.object } : inState;
    // What the plan has not looked at may still be in a cluster that its provider has left.
    const lookUp = leftOut.has(inState.address) ? undefined : locator;
    const located = (await lookUp?.locate(named)) ?? named;
    const earlier = known.get(keyOf(located));
    const managed = {
      ...located,
      cluster: located.cluster ?? earlier?.cluster,
      scope: located.scope ?? earlier?.scope,
    };
    const stayed = earlier?.cluster && managed.cluster && isSameCluster(earlier.cluster, managed.cluster);
    const asBefore = withContentsAsBefore(managed, earlier, before);
    const current = stayed && !changed.has(managed.address) && asBefore.some(({ uid }) => uid);
    const client = current || !isInCluster(managed.type) ? undefined : (await lookUp?.clusterOf(managed))?.client;
    items.push(...((client && (await withLiveContents(managed, client, run.signal).catch(unlessBug))) ?? asBefore));
  }
  // With none of the state's objects found, the context may well be wrong.
  if (before.length === 0 && changed.size === 0 && !items.some(({ uid }) => uid))
    items = items.map((item) => ({ ...item, cluster: undefined }));
  const seen = items.filter(({ address }) => !leftOut.has(address));
  if (locator && !held && run.readFleet) await recordRoutes(run, seen, locator);
  await ledger.inventory.put(path, {
    lineage: held || request.intent === "destroy" ? undefined : lineageOf(state),
    items: withoutSecrets(run, items),
  });
}

/** Lists what an apply is to create or import, so that a stack which runs beside this one sees it. */
export async function reserve(run: Run, touches: Touch[]): Promise<{ contested: boolean; undo(): Promise<unknown> }> {
  const { inventory } = run.ledger;
  const { path } = run.request.stack;
  const before = await inventory.of(path);
  const has = new Set(before.items.map(keyOf));
  const gained = touches.filter(
    ({ verb, managed }) => (verb === "create" || verb === "import") && !has.has(keyOf(managed)),
  );
  const reserved = withoutSecrets(
    run,
    gained.map(({ managed }): Managed => ({ ...managed, reserved: true })),
  );
  const { contested } =
    reserved.length > 0
      ? await inventory.put(path, { ...before, items: [...before.items, ...reserved] })
      : { contested: false };
  return { contested, undo: () => inventory.put(path, before) };
}

/** An apply that failed has done part of its work. */
export async function recordFailedApply(run: Run, plan: Plan, error: unknown): Promise<void> {
  // After an abrupt end the state may lack what was created, so the reservations stand.
  if (error instanceof EngineError && error.abrupt) return;
  const state = await run.engine.state().catch(unlessBug);
  if (state) await recordInventory(run, state, plan);
}

/** Records what the apply did, and throws the failure on, with the imports that would settle it. */
export async function afterFailedApply(run: Run, { plan }: Planned, error: unknown): Promise<never> {
  await recordFailedApply(run, plan, error);
  const refused = new Set(error instanceof EngineError && !error.abrupt ? alreadyExisting(error.result) : []);
  const stack = run.request.stack.path;
  const fixes = touchesOf(plan).flatMap(({ managed }): HoldFix[] => {
    const id = refused.has(managed.address) ? importIdFor(managed.type, managed) : undefined;
    return id === undefined || run.log.secrets.maskCertain(id) !== id
      ? []
      : [{ stack, block: "import", to: managed.address, id }];
  });
  throw error instanceof EngineError && fixes.length > 0 ? new AlreadyExists(error, fixes) : error;
}

/** A stack whose object another has deleted, on a person's approval, is no longer converged. */
export async function tellLosers({ request, ledger }: Run, losers: Owner[]): Promise<void> {
  const at = new Date().toISOString();
  for (const { stack, managed } of losers) {
    const reason = `${request.stack.path} has deleted its ${describeManaged(managed)}`;
    await ledger.updateStack(stack, (record) => madePending(record, reason, at));
  }
}

/** The steps that give a stack its first inventory, where an earlier release applied it. They change nothing else. */
export async function takeInventory(run: Run): Promise<Outcome> {
  const { request, record, ledger, engine } = run;
  const at = new Date().toISOString();
  // Whatever happens below, the loop must not ask again at once.
  await ledger.updateStack(request.stack.path, (now) => inventoryTaken(now, { failedAt: at }));
  await init(run);
  const state = await engine.state();
  const [objection] = judgeState(record.applied, state);
  if (objection) return skipped("blocked", objection.reason);
  // With no refresh the plan has the state's own uids, which show whether the providers still reach the right cluster.
  const planned =
    managedInState(state).length > 0 && (await engine.plan({ lock: false, args: ["-refresh=false"] }).catch(unlessBug));
  const plan = planned ? await readPlan(run, planned) : {};
  if ((await ledger.stack(request.stack.path)).applied?.run === record.applied?.run) {
    await recordInventory(run, state, { ...plan, resource_changes: [] });
    const outside = await (await import("./aftermath.ts")).outsideInputsInState(run, state, plan);
    await ledger.updateStack(request.stack.path, (now) =>
      inventoryTaken(now, { serial: state.serial, outside, ...secrecyOf(run.log, state) }),
    );
  }
  return skipped("unchanged", "took the inventory");
}

function withContentsAsBefore(managed: Managed, earlier: Managed | undefined, before: Managed[]): Managed[] {
  const chart =
    managed.type === "helm_release"
      ? before.filter(({ address, object }) => object && address === earlier?.address)
      : [];
  return [
    { ...managed, uid: managed.uid ?? earlier?.uid },
    ...chart.map((item) => ({ ...item, address: managed.address })),
  ];
}

/** Adds what only the cluster knows: a manifest's uid, and the objects of a Helm release. */
async function withLiveContents(managed: Managed, client: KubeClient, signal: AbortSignal): Promise<Managed[]> {
  const withUid = async (item: Managed): Promise<Managed> => {
    if (!item.object || item.uid || item.patch) return item;
    return { ...item, uid: (await client.get(item.object, { metadataOnly: true, signal }))?.metadata.uid };
  };
  if (managed.type !== "helm_release") return [await withUid(managed)];
  const [namespace = "", name = ""] = managed.id?.split("/") ?? [];
  const release = await readRelease(client, { namespace, name }, signal);
  const items = [managed];
  for (const { apiVersion, kind, metadata } of release ? objectsIn(release) : []) {
    const { namespaced } = (await client.discover({ apiVersion, kind }, { signal }).catch(unlessBug)) ?? {};
    const object = {
      apiVersion,
      kind,
      namespace: namespaced === false ? undefined : (metadata.namespace ?? namespace),
      name: metadata.name,
    };
    const item = { ...managed, id: undefined, object };
    items.push((await withUid(item).catch(unlessBug)) ?? item);
  }
  return items;
}

/** An id can be a secret that the plan knew of. So can a `for_each` key. */
function withoutSecrets({ log: { secrets } }: Run, items: Managed[]): Managed[] {
  return items
    .filter(({ id }) => id === undefined || secrets.maskCertain(id) === id)
    .map((managed) => ({
      ...managed,
      address: managed.address.replace(/\[".*"\]/, (keys) => secrets.maskCertain(keys)),
    }));
}
