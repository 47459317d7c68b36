import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import { lockFile } from "../../base/file-lock.ts";
import type { RawTerraform } from "../resource/terraform.ts";

const PATIENCE_MS = 10 * 60_000;

/**
 * An empty `/tmp/NAMESPACE-NAME`. That is where tofu-controller unpacks, and state may hold the path. On a shared
 * machine two objects can spell it alike, and a directory of that name may be someone else's.
 */
export async function claimDirectory(
  { metadata }: RawTerraform,
  env: NodeJS.ProcessEnv,
): Promise<{ path: string; release(): Promise<void> }> {
  const name = `${metadata.namespace}-${metadata.name}`.slice(0, 255);
  const [path, notes] = [name, ".holdfast-directories"].map((child) => join(env.TMPDIR || "/tmp", child)) as [
    string,
    string,
  ];
  const note = join(notes, name);
  await mkdir(note, { recursive: true, mode: 0o700 });
  const lock = await lockFile(join(note, "in-use"), AbortSignal.timeout(PATIENCE_MS));
  if (!lock) throw new UserError(`another run is using ${path}`);
  const ours = join(note, "ours");
  const clear = (): Promise<void> => rm(path, { recursive: true, force: true });
  try {
    if (existsSync(path) && !existsSync(ours)) {
      throw new UserError(`${path} is in the way, and is not Holdfast's`, { hint: "Move it, or set TMPDIR." });
    }
    await writeFile(ours, "");
    await clear();
    await mkdir(path, { mode: 0o700 });
  } catch (error) {
    await lock.release();
    throw error;
  }
  return {
    path,
    release: () =>
      clear()
        .then(() => rm(ours))
        .finally(() => lock.release()),
  };
}
