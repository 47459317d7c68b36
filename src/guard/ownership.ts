/** Objects to a plan that would take, or destroy, what is another stack's. All of it is pure. */
import { shellCommand } from "../base/words.ts";
import { type Declarations, type DeclaredResource, matches } from "../fleet/declared.ts";
import type { Pattern } from "../fleet/declared-yaml.ts";
import type { HoldFix } from "../ledger/hold-fixes.ts";
import { keyOf, type Managed, type Owner } from "../ledger/inventory.ts";
import type { Objection } from "../ledger/records.ts";
import { withoutKeys } from "../provider/configuration.ts";
import { describeManaged, importIdFor, isInCluster } from "../provider/managed.ts";
import { kindOfType } from "../provider/resource-types.ts";
import { inSamePlace, isOfChart, keepFromHelm, type Touch } from "./touches.ts";

const VERBS = { create: "creates", import: "imports", delete: "deletes", replace: "replaces", keep: "keeps" };
/** The objects of one full namespace would crowd the other guards' objections out of a hold. */
const MOST_ALONG = 10;

/** An objection, with the blocks that would settle it. */
export type Fixable = Objection & { fixes?: HoldFix[] };

type Cure = Pick<Fixable, "fixes" | "commands" | "awaitsParty">;

interface Pending {
  stack: string;
  declares: Declarations;
  has: Managed[];
  /** The words in its files, if it has new code that may hide what it takes. */
  words?: ReadonlySet<string> | undefined;
  /** Whether it can run while this plan waits. */
  goesFirst?: boolean;
}

export interface Neighbours {
  /** By key, the stacks that have each thing that the plan touches, the earliest first. */
  owners: ReadonlyMap<string, Owner[]>;
  /** The other stacks whose code differs from what they last applied: what it declares, and what they have so far. */
  pending: Pending[];
  /** The stacks that are gone from git. */
  removed: string[];
}

export function judgeOwnership(stack: string, touches: Touch[], neighbours: Neighbours): Fixable[] {
  const [own, along] = [touches.filter((touch) => !touch.along), touches.filter((touch) => touch.along)];
  return [...judgeEach(stack, own, neighbours), ...judgeEach(stack, along, neighbours).slice(0, MOST_ALONG)];
}

function judgeEach(stack: string, touches: Touch[], neighbours: Neighbours): Fixable[] {
  const renamed = new Set(touches.flatMap(({ verb, managed }) => (verb === "create" ? managed.address : [])));
  return touches.flatMap((touch) => {
    if (touch.verb === "keep") return [];
    const rivals = rivalsOf(stack, touch, neighbours);
    const holder = rivals.find((rival) => stillWants(rival, neighbours));
    const what = `${touch.managed.address} ${VERBS[touch.verb]} ${describeManaged(touch.managed)}`;
    const objection = (party: string, which: string, cure?: Cure): Fixable[] => [
      { guard: "ownership", reason: `${what}, which ${which}`, party, ...cure },
    ];
    const letGo = touch.verb === "delete" ? howToLetGo(stack, touch, neighbours) : undefined;
    if (holder) return objection(holder.stack, `${holder.stack} manages as ${holder.managed.address}`, letGo);
    const [former] = rivals;
    // An import is how a stack takes over what another gives up. A create would fail, or overwrite it.
    if (touch.verb === "create" && former)
      return objection(former.stack, `${former.stack} has yet to hand over`, {
        fixes: handOver(former, stack, touch.managed, neighbours),
      });
    const heir = touch.verb === "delete" ? heirOf(touch.managed, neighbours, renamed) : undefined;
    if (!heir) return [];
    if (heir.sure) return objection(heir.stack, `this revision gives to ${heir.stack}`, letGo);
    const wait = heir.goesFirst ? { awaitsParty: true as const } : undefined;
    return objection(heir.stack, `this revision may give to ${heir.stack}. Sync again after that stack`, wait);
  });
}

/** The other stacks that lose an object if this plan is applied all the same. */
export function losersOf(stack: string, touches: Touch[], neighbours: Neighbours): Owner[] {
  const destroying = touches.filter(({ verb }) => verb === "delete" || verb === "replace");
  return destroying
    .flatMap((touch) => rivalsOf(stack, touch, neighbours))
    .filter((rival) => stillWants(rival, neighbours));
}

function howToLetGo(stack: string, { managed, along }: Touch, { removed }: Neighbours): Cure {
  if (removed.includes(stack)) return { commands: [shellCommand("holdfast", "forget", stack)] };
  if (along) return {};
  if (isOfChart(managed)) return { commands: keepFromHelm(managed) };
  return { fixes: [{ stack, block: "removed", from: managed.address }] };
}

/** The other stacks that have the very same thing. Of two that are both about to get it, the first one wins. */
function rivalsOf(stack: string, { verb, managed }: Touch, { owners }: Neighbours): Owner[] {
  const listed = owners.get(keyOf(managed)) ?? [];
  const own = listed.findIndex((owner) => owner.stack === stack);
  // Many clusters have objects of one name, and many accounts will give out one name. An id that exists is rarely shared.
  const unsure = !isInCluster(managed.type) && verb !== "create";
  return listed.filter(
    (owner, index) =>
      owner.stack !== stack &&
      !owner.managed.patch &&
      !(owner.managed.reserved && own >= 0 && own < index) &&
      (inSamePlace(managed, owner.managed) ?? unsure),
  );
}

/** Whether the owner's code at this revision still has the thing, as far as its files tell. */
function stillWants({ stack, managed }: Owner, { pending, removed }: Neighbours): boolean {
  if (removed.includes(stack)) return false;
  const declares = pending.find((other) => other.stack === stack)?.declares;
  if (!declares) return true;
  const block = blockOf(managed);
  const sameBlock = declares.resources.filter((resource) => resource.block === block);
  // Only an object's name tells one instance of a block from another.
  const named = isInCluster(managed.type) && !isOfChart(managed);
  if (sameBlock.some((resource) => !named || couldBe(resource, managed))) return true;
  const unseen = declares.partial && (managed.address.startsWith("module.") || declares.resources.length === 0);
  return (unseen && sameBlock.length === 0) || declares.resources.some((resource) => isSurely(resource, managed));
}

/** A stack that has not been applied yet, and whose code has gained the thing. `renamed` are addresses that stay in use. */
function heirOf(
  managed: Managed,
  { pending }: Neighbours,
  renamed: ReadonlySet<string>,
): { stack: string; sure: boolean; goesFirst?: boolean | undefined } | undefined {
  const candidates = pending.filter(({ has }) => {
    // If it has one of that name, the inventory has told already whether that is the same.
    if (has.some((item) => keyOf(item) === keyOf(managed))) return false;
    const places = has.flatMap((item) =>
      isInCluster(item.type) === isInCluster(managed.type) ? (inSamePlace(item, managed) ?? []) : [],
    );
    return places.length === 0 || places.includes(true);
  });
  const sure = candidates.find(
    ({ declares: { imports, resources } }) =>
      imports.some(({ type, id }) => isOfSameKind({ type }, managed) && id === importIdFor(type, managed)) ||
      resources.some((resource) => isSurely(resource, managed)),
  );
  if (sure || !isInCluster(managed.type)) return sure && { stack: sure.stack, sure: true };
  const likely = candidates.find(({ declares, has }) => {
    const blocks = new Set(has.map(blockOf));
    return declares.resources.some(
      (resource) =>
        !blocks.has(resource.block) && couldBe(resource, managed) && [resource.name, resource.namespace].some(isKnown),
    );
  });
  if (likely) return { stack: likely.stack, sure: false };
  // A block that gives its object a new name is seldom handing the old one over.
  const unseen = candidates
    .map((other) => (renamed.has(managed.address) ? { ...other, goesFirst: false } : other))
    .find((other) => mayTakeUnseen(other, managed));
  return unseen && { stack: unseen.stack, sure: false, goesFirst: unseen.goesFirst };
}

/**
 * Whether a stack has code that hides its objects' names, and works in this one's namespace. If it has objects already and
 * cannot go first, only a person could end the hold, so its files must name the object too.
 */
function mayTakeUnseen(
  { declares: { partial, resources }, has, words, goesFirst }: Pending,
  managed: Managed,
): boolean {
  const [namespace, name = ""] = nameOf(managed);
  if (!words || !(goesFirst || has.length === 0 || words.has(name))) return false;
  const hidesNames = (resource: DeclaredResource): boolean =>
    (resource.type === "helm_release" && managed.object !== undefined) || couldBe(resource, managed);
  const isNear =
    words.has(namespace ?? name) || (namespace !== undefined && has.some((item) => nameOf(item)[0] === namespace));
  return isNear && (partial || resources.some(hidesNames));
}

function handOver(former: Owner, stack: string, managed: Managed, { removed }: Neighbours): HoldFix[] | undefined {
  const id = importIdFor(managed.type, managed);
  if (id === undefined || isOfChart(former.managed)) return undefined;
  const taken: HoldFix = { stack, block: "import", to: managed.address, id };
  return removed.includes(former.stack)
    ? [taken]
    : [{ stack: former.stack, block: "removed", from: former.managed.address }, taken];
}

export function couldBe(resource: DeclaredResource, managed: Managed): boolean {
  const [namespace, name] = nameOf(managed);
  const fits = (pattern: Pattern | undefined, text: string | undefined): boolean =>
    pattern === undefined || text === undefined || matches(pattern, text);
  return isOfSameKind(resource, managed) && fits(resource.name, name) && fits(resource.namespace, namespace);
}

function isSurely(resource: DeclaredResource, managed: Managed): boolean {
  const [namespace] = nameOf(managed);
  const implied = namespace === undefined || (namespace === "default" && resource.namespace === undefined);
  const known = isKnown(resource.name) && (implied || isKnown(resource.namespace));
  return known && (resource.kind === undefined || isKnown(resource.kind)) && couldBe(resource, managed);
}

function isOfSameKind(
  { type, kind }: Pick<DeclaredResource, "type" | "kind">,
  { object, type: ownType }: Managed,
): boolean {
  if (!object) return type === ownType;
  // The id of an import to a manifest has the kind in it.
  if (type.endsWith("_manifest")) return kind === undefined || matches(kind, object.kind);
  return kindOfType(type)?.kind === object.kind;
}

function nameOf({ type, object, id = "" }: Managed): [namespace: string | undefined, name: string | undefined] {
  if (object) return [object.namespace, object.name];
  return type === "helm_release" ? (id.split("/") as [string, string]) : [undefined, id];
}

function isKnown(pattern: Pattern | undefined): boolean {
  return pattern?.length === 1;
}

export function blockOf({ address }: Pick<Managed, "address">): string {
  return withoutKeys(address).split(".").slice(-2).join(".");
}
