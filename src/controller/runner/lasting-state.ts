import { resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { actionOf, type Plan } from "../../engine/formats/plan.ts";
import { localStateFile } from "../../engine/local-backend.ts";
import { isWithin } from "../../git/tree.ts";
import type { Run } from "../../run/context.ts";
import { GUARDS, type Terraform, workspaceOf } from "../api/terraform.ts";

/** The kinds of volume that go with their pod. */
const EPHEMERAL = ["emptyDir", "ephemeral"];

/** Refuses to make resources whose state would go with the run. A module of only data sources and outputs loses nothing. */
export async function requireLastingState(run: Run, object: Terraform, plan: Plan, inJob: boolean): Promise<void> {
  const { type, config } = await run.engine.backend();
  if (type !== "local" || object.metadata.annotations?.[GUARDS] === "disabled") return;
  if (!plan.resource_changes?.some((change) => actionOf(change) !== undefined)) return;
  const file = resolve(run.directory, localStateFile(config, workspaceOf(object)));
  if (inJob ? isOnLastingVolume(file, object) : !isWithin(run.root, file)) return;
  throw new UserError("the state is in a local file that goes when the run ends, so nothing was applied", {
    hint:
      "Remove spec.backendConfig to keep it in a Secret, or give the module a remote backend. " +
      "A local backend needs an absolute path, which in a Job must be on a volume that outlasts the pod.",
  });
}

function isOnLastingVolume(file: string, { spec }: Terraform): boolean {
  const { volumes = [], volumeMounts = [] } = spec.runnerPodTemplate?.spec ?? {};
  const [innermost] = volumeMounts
    .map(({ name, mountPath }) => ({ name, path: resolve("/", String(mountPath)) }))
    .filter(({ path }) => isWithin(path, file))
    .sort((a, b) => b.path.length - a.path.length);
  const volume = innermost && volumes.find(({ name }) => name === innermost.name);
  return volume !== undefined && !EPHEMERAL.some((kind) => kind in volume);
}
