/** Remembers which fingerprints `fix --from-holds` has moved, so that its own edits do not make a hold look outdated. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ifMissing } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";

const OWN_EDITS = z.record(z.string(), z.object({ attempted: z.string(), edited: z.string() }));

/** By stack: the fingerprint of its last attempt, and the one that the edits gave it. */
export type OwnEdits = z.infer<typeof OWN_EDITS>;

const FILE = "fixed-holds.json";

/** A file that is lost or damaged costs a `sync`, and nothing else. */
export async function readOwnEdits(home: string): Promise<OwnEdits> {
  const text = await readFile(join(home, FILE), "utf8").catch(ifMissing);
  return OWN_EDITS.safeParse(parseJson(text ?? "")).data ?? {};
}

export async function writeOwnEdits(home: string, edits: OwnEdits): Promise<void> {
  await mkdir(home, { recursive: true });
  await writeFile(join(home, FILE), JSON.stringify(edits));
}
