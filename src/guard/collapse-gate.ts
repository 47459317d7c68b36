import { digest } from "../base/digest.ts";
import { shellCommand, shortRevision } from "../base/words.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { FleetRecord, Hold, Revision } from "../ledger/records.ts";
import {
  BENEFIT_OF_DOUBT,
  type Census,
  type Collapse,
  detectCollapse,
  type Evidence,
  type ListedFile,
  WORST_CASE,
} from "./collapse.ts";

type GoodRevision = Revision & { census: Census };

/** The revision to check. Its methods are called only when their result is needed. */
export interface Candidate {
  files(): Promise<ListedFile[]>;
  census(): Promise<Census>;
  /** What to compare with when the ledger has no accepted revision. */
  parent?(): Promise<GoodRevision | undefined>;
  /** Whatever evidence this clone can give. It may be costly, so it is requested only if it can change the result. */
  evidence?(good: Revision): Promise<Partial<Evidence>>;
}

/**
 * Holds a revision that is a collapse from the last accepted one. With `record`, a revision that passes becomes the
 * accepted one. For one that does not, the good one stays in the ledger, so that commits on top of it are held too.
 */
export async function passGate(
  ledger: Ledger,
  revision: Revision,
  candidate: Candidate,
  { record }: { record: boolean },
): Promise<Hold | undefined> {
  const fleet = await ledger.fleet();
  const accepted = acceptedIn(fleet);
  if (accepted?.id === revision.id) {
    if (record && fleet.hold)
      await ledger.updateFleet((now) => (now.accepted?.id === revision.id ? cleared(now) : now));
    return undefined;
  }
  const good = accepted ?? (await candidate.parent?.());
  const collapse = good && (await findCollapse(good, candidate, { held: fleet.hold !== undefined }));
  const hold = good && collapse && holdFor(collapse, good, revision);
  const stands = hold !== undefined && hold.approval !== fleet.approval?.id;
  if (!record) {
    // `approve` knows only the holds that a sync has recorded.
    return stands
      ? { ...hold, approval: hold.approval === fleet.hold?.approval ? hold.approval : undefined }
      : undefined;
  }
  const verdict = stands ? { accepted: good, hold } : { accepted: { ...revision, census: await candidate.census() } };
  // If another sync has accepted a revision meanwhile, keep that one: ours may be older.
  await ledger.updateFleet((now) => {
    if (now.accepted?.id !== fleet.accepted?.id) return now;
    return { ...(stands && now.hold?.approval === hold.approval ? now : cleared(now)), ...verdict };
  });
  return stands ? hold : undefined;
}

async function findCollapse(
  good: GoodRevision,
  candidate: Candidate,
  { held }: { held: boolean },
): Promise<Collapse | undefined> {
  const files = await candidate.files();
  if (!detectCollapse(good.census, files, WORST_CASE)) return undefined;
  if (!candidate.evidence) return detectCollapse(good.census, files);
  // If the fleet is held, assume the worst for missing evidence: a shallow clone must not lift another clone's hold.
  const assumed = held ? WORST_CASE : BENEFIT_OF_DOUBT;
  return detectCollapse(good.census, files, { ...assumed, ...(await candidate.evidence(good)) });
}

function acceptedIn({ accepted }: FleetRecord): GoodRevision | undefined {
  return accepted?.census ? (accepted as GoodRevision) : undefined;
}

function cleared(record: FleetRecord): FleetRecord {
  return { ...record, hold: undefined, approval: undefined };
}

function holdFor(collapse: Collapse, good: Revision, revision: Revision): Hold & { approval: string } {
  const reason = `compared with ${shortRevision(good.id)}, ${shortRevision(revision.id)} ${collapse.reason}`;
  return {
    approval: digest(["collapse", good.id, collapse.id]).slice(0, 8),
    objections: [{ guard: "collapse", reason, commands: [shellCommand("holdfast", "restore", "--good", good.id)] }],
  };
}
