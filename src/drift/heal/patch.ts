import { groupBy } from "../../base/group-by.ts";
import { reverted } from "../../provider/fields.ts";
import { restoreMetadata } from "../conflicts/take-fields.ts";
import { mergePatch } from "../diagnose/dry-run.ts";
import type { RawFinding } from "../finding.ts";

/** Puts the findings' fields and objects back without the engine, with one write for all of an object's values. */
export async function patchBack(rawFindings: readonly RawFinding[]): Promise<void> {
  const targets = rawFindings.flatMap((raw) => raw.patchTarget ?? []);
  for (const [{ client, object, live, signal }, own] of groupBy(targets, ({ subject }) => subject)) {
    const fields = own.flatMap(({ field }) => field ?? []);
    if (fields.length === 0) {
      await client.create(object, live, { signal });
      continue;
    }
    // A merge patch replaces whole lists, so the version makes it fail if anything was written since the diagnosis.
    const { resourceVersion, ...metadata } = live.metadata;
    const wanted = reverted(live, fields);
    const patch = mergePatch({ ...live, metadata }, { ...wanted, metadata: { ...wanted.metadata, resourceVersion } });
    await client.patch(object, "merge", patch, { signal });
  }
  for (const raw of rawFindings) if (raw.latent && raw.declared) await restoreMetadata(raw.declared, raw);
}
