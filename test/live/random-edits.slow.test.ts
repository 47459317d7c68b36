import fc from "fast-check";
import { expect, test } from "vitest";
import { keelUpdate } from "../../lab/stand-ins/keel.ts";
import { vaultRequest } from "../../lab/vault.ts";
import { BACKEND, configMap, deployment, edit, pathOf } from "../drift/fixtures.ts";
import {
  api,
  createNamespace,
  createRepository,
  ifNotFound,
  kubectl,
  lab,
  type TestRepository,
} from "../support/index.ts";
import { engine, sync, unrelated } from "./fleet.ts";

const settings = (namespace: string) => pathOf(namespace, "configmaps", "settings");
const policy = (namespace: string) => `sys/policies/acl/${namespace}`;

const EDITS: Record<string, (namespace: string, round: number) => Promise<unknown>> = {
  image: (namespace, round) => keelUpdate(lab.cluster, namespace, "web", `2.${round}`),
  park: (namespace, round) => kubectl(["-n", namespace, "scale", "deployment/web", `--replicas=${round * 2}`]),
  variable: (namespace, round) => kubectl(["-n", namespace, "set", "env", "deployment/web", `DEBUG_${round}=on`]),
  value: (namespace, round) => edit("kubectl-edit", settings(namespace), { data: { color: `\${red} "${round}"\n` } }),
  key: (namespace, round) => edit("kubectl-edit", settings(namespace), { data: { [`new.${round}`]: "x" } }),
  removal: (namespace) => edit("kubectl-edit", settings(namespace), { data: { size: null } }),
  deletion: (namespace) => api(pathOf(namespace, "configmaps", "spare"), { method: "DELETE" }).catch(ifNotFound),
  policy: (namespace, round) => vaultRequest(lab.vault, policy(namespace), { policy: `# edit ${round}` }),
  // Its value is written in a module that another stack uses too, so it cannot be kept.
  shared: (namespace) => edit("kubectl-edit", pathOf(namespace, "configmaps", "app"), { data: { color: "red" } }),
};

/** Each changes something that no edit does, in the same resource as some or in none. */
const COMMITS: Record<string, (main: string, round: number) => Record<string, string>> = {
  elsewhere: (_, round) => unrelated(round),
  sameMap: (main, round) => ({ "app/main.tf": main.replace(/owner( *)= "\w+"/, `owner$1= "team${round}"`) }),
  sameList: (main, round) => ({
    "app/main.tf": main.replace("env {", `env {\n name = "ADDED_${round}"\n value = "1"\n}\nenv {`),
  }),
};

const rounds = fc.record({
  edits: fc.subarray(Object.keys(EDITS), { minLength: 1, maxLength: 4 }),
  refresh: fc.boolean(),
  commit: fc.constantFrom(...Object.keys(COMMITS)),
});

/** All that the edits can touch. */
async function world(namespace: string): Promise<unknown> {
  type Container = { image: string; env: { name: string }[] };
  type Workload = { spec: { replicas: number; template: { spec: { containers: [Container] } } } };
  const { spec } = await api<Workload>(pathOf(namespace, "deployments", "web"));
  const [{ image, env }] = spec.template.spec.containers;
  const { owner: _owner, ...data } = (await api(settings(namespace))).data as Record<string, string>;
  return {
    ...{ replicas: spec.replicas, image, data },
    env: env.filter(({ name }) => !name.startsWith("ADDED_")),
    spare: (await api(pathOf(namespace, "configmaps", "spare")).catch(ifNotFound))?.metadata.uid,
    shared: (await api(pathOf(namespace, "configmaps", "app"))).data,
    policy: (await vaultRequest<{ data: unknown }>(lab.vault, policy(namespace))).data,
  };
}

async function fingerprintOfOther(repo: TestRepository): Promise<string | undefined> {
  const { json } = await repo.holdfast<{ stacks: { path: string; fingerprint: string }[] }>(["list", "--json"]);
  return json.stacks.find(({ path }) => path === "other")?.fingerprint;
}

test.each(fc.sample(fc.array(rounds, { minLength: 2, maxLength: 2 }), { seed: 15, numRuns: 2 }).map((one) => [one]))(
  "no unrelated commit undoes a live edit, and what `fix --keep` has kept plans clean (%#)",
  async (history) => {
    const namespace = await createNamespace("random");
    const call = (name: string) => `module "shared" {\n  source = "../modules/shared"\n  name   = "${name}"\n}\n`;
    const repo = createRepository({
      "modules/shared/main.tf": `variable "name" {}\n${configMap("this", namespace).replace('name      = "this"', "name      = var.name")}`,
      "other/main.tf": BACKEND + call("other"),
      "app/main.tf": [
        BACKEND,
        call("app"),
        deployment("web", '"web"', `"${namespace}"`),
        configMap("settings", namespace, '{\n    color = "blue"\n    size  = "large"\n    owner = "team"\n  }'),
        configMap("spare", namespace),
        `resource "vault_policy" "app" {\n  name   = "${namespace}"\n  policy = "# first"\n}\n`,
      ].join(""),
    });
    expect((await sync(repo)).state).toBe("converged");
    const other = await fingerprintOfOther(repo);
    expect(other).toBeDefined();

    let unkeepable = false;
    for (const [round, { edits, refresh, commit }] of history.entries()) {
      for (const name of edits) await EDITS[name]?.(namespace, round);
      unkeepable ||= edits.includes("shared");
      const edited = await world(namespace);
      if (refresh) await engine(repo, "app", "apply", "-refresh-only", "-auto-approve");
      repo.commit(COMMITS[commit]?.(repo.read("app/main.tf"), round) ?? {});
      await sync(repo);
      expect(await world(namespace)).toEqual(edited);

      const { stdout } = await repo.holdfast(["fix", "--keep", "app"]);
      if (repo.git("status", "--porcelain") !== "") repo.commit({}, "Keep live changes");
      const { state, hold } = await sync(repo);
      const left = hold?.objections.map(({ finding }) => finding?.address);
      expect({ state, left }, stdout).toEqual(
        unkeepable ? { state: "held", left: ["module.shared.kubernetes_config_map.this"] } : { state: "converged" },
      );
      expect(await world(namespace)).toEqual(edited);
      expect(await fingerprintOfOther(repo)).toBe(other);
    }
  },
);
