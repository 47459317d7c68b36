import { z } from "zod";
import { canonicalJson } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { isObject, parseJson } from "../../base/json.ts";
import type { RawTerraform } from "./terraform.ts";

/**
 * The checkpoint is an annotation, because tofu-controller's CRD would prune a field of our own from the status. The
 * annotation's name and the keys below are a released format: do not rename them without a migration.
 */
export const CHECKPOINT_ANNOTATION = "holdfast.dev/memo";
const VERSION = 1;

const goal = z.enum(["plan", "check", "delete"]);

/** What one reconciliation was based on. The next one compares against it to see whether anything changed. */
const basis = z.object({
  goal,
  generation: z.int(),
  revision: z.string(),
  /**
   * A hash of the artifact's digest and the referenced Secrets and ConfigMaps. It is cheaper than the fingerprint, but
   * also changes when nothing relevant did.
   */
  seen: z.string(),
  /** The annotations that approve or tune the guards. Kept here because editing one does not bump the generation. */
  consent: z.string(),
  /** The stack's fingerprint. Absent if the reconciliation failed before computing it. */
  fingerprint: z.string().optional(),
  requestedAt: z.string().optional(),
  /** How many runs in a row have followed the one before at once, for nothing but a change in referenced data. */
  echoes: z.int().optional(),
  /** How many of those there had been at the latest change that kubectl made. */
  echoesAtEdit: z.int().optional(),
});

const pendingPlan = z.object({
  /** The approval id, which is derived from the plan's content. */
  approval: z.string(),
  /** The plan ids that it has been shown under, oldest first. */
  ids: z.array(z.string()),
  /** Approvals that were already on the object when this plan was first shown. They cannot approve it. */
  earlier: z.array(z.string()),
  objections: z.array(z.string()),
});

const checkpointSchema = z.object({
  last: basis
    .extend({
      outcome: z.enum(["converged", "waiting", "held", "drifted", "failed", "stalled"]),
      /** When it ended, in milliseconds since 1970. */
      at: z.number(),
      /** The objects that a held plan disputes a resource with, and the latest apply of each when the run began. */
      rivals: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  /** The active run: it was started, and its result has not been recorded yet. */
  flight: basis.extend({ task: z.string() }).optional(),
  /** The plan that is waiting for approval. */
  shown: pendingPlan.optional(),
  /**
   * The ids of plans that are no longer pending. They are not reused as they are, or an approval of the old plan could
   * apply a new one.
   */
  retired: z.array(z.string()).optional(),
  /** Ready has since been overwritten by something outside the object, such as a dependency that is not ready. */
  blocked: z.boolean().optional(),
  /** The `seen` that was not run, because the runs seem to cause each other. */
  looping: z.string().optional(),
  /** The output Secret was there when the last run ended. */
  outputs: z.boolean().optional(),
  /** The Kubernetes objects that the last run found not healthy, for as long as any is not. */
  awaited: z
    .object({
      objects: z.array(
        z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
      ),
      appliedAt: z.number(),
      secrets: z.enum(["none", "messages", "images"]),
    })
    .optional(),
});

export type Goal = z.output<typeof goal>;
export type Basis = z.output<typeof basis>;
export type PendingPlan = z.output<typeof pendingPlan>;
/** What the controller stores about an object besides its status. If it is lost, the object is planned once more. */
export type Checkpoint = z.output<typeof checkpointSchema>;

/** A checkpoint that is corrupt, or was copied from another object, is read as empty. */
export function readCheckpoint({ metadata }: RawTerraform): Checkpoint {
  const stored = parseJson(metadata.annotations?.[CHECKPOINT_ANNOTATION] ?? "");
  if (!isObject(stored) || stored.uid !== metadata.uid) return {};
  if (Number(stored.version) > VERSION) {
    throw new UserError(`the annotation ${CHECKPOINT_ANNOTATION} was written by a newer Holdfast`, {
      hint: "Upgrade, or remove it.",
    });
  }
  return checkpointSchema.safeParse(stored).data ?? {};
}

export function withoutCheckpoint(object: RawTerraform): RawTerraform {
  const { [CHECKPOINT_ANNOTATION]: _checkpoint, ...annotations } = object.metadata.annotations ?? {};
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function serializeCheckpoint({ metadata }: RawTerraform, content: Checkpoint): string {
  return canonicalJson({ version: VERSION, uid: metadata.uid, ...content });
}
