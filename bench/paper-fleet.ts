import { join } from "node:path";
import { type Files, initRepository, type Repository } from "../lab/repository.ts";
import type { Bench } from "./bench.ts";
import * as text from "./paper-files.ts";

const MODULES = 20;
const STACKS_IN_A_TEAM = 3;
const ENVIRONMENTS = ["dev", "staging", "prod"];
/** How many services a stack has, in turn: most have a few, and some have many. */
const SERVICES = [0, 1, 2, 3, 3, 4, 4, 5, 6, 7, 9, 2, 20];
const MANIFESTS = ["namespace", "rbac", "limit-range", "quota", "network-policy", "certificate"];

const SETTINGS = `stacks:
  - match: "stacks/**"
    apply: manual
rules:
  - id: ndots
    match: { type: workload }
    ignoreChanges: ["$pod.dns_config"]
`;

/**
 * A committed fleet that is only ever read, formatted and true to its one rule. It has the proportions of a public fleet
 * of 1,467 stacks (docs/lab.md), and also what that one has little of: Terragrunt units, local modules and templates.
 */
export function paperFleet(bench: Pick<Bench, "directory" | "env">, name: string, stacks: number): Repository {
  const files: Files = { "holdfast.yaml": SETTINGS, "root.hcl": text.TERRAGRUNT_ROOT };
  for (let index = 0; index < MODULES; index++) {
    files[`modules/shared-${index}/main.tf`] = text.workload(`shared-${index}`);
    files[`modules/shared-${index}/variables.tf`] = text.variables(`shared-${index}`, "any");
  }
  for (let index = 0; index < stacks; index++) {
    const app = `app-${Math.floor(index / STACKS_IN_A_TEAM)}`;
    const environment = ENVIRONMENTS[index % STACKS_IN_A_TEAM] as string;
    const home = `stacks/cluster.example.internal/${app}-${environment}`;
    for (const kind of MANIFESTS) files[`${home}/${kind}.yaml`] = text.manifest(kind, `${app}-${environment}`);
    for (const [file, content] of Object.entries(stackFiles(index, app, environment))) {
      files[`${home}/resources/${file}`] = content;
    }
  }
  const fleet = initRepository(join(bench.directory, name), bench.env);
  fleet.commit(files);
  return fleet;
}

function stackFiles(index: number, app: string, environment: string): Files {
  const name = `${app}-${environment}`;
  const shared = `../../../../modules/shared-${index % MODULES}`;
  if (index % 10 === 9) return { "terragrunt.hcl": text.unit(shared, name) };
  const files: Files = {
    "main.tf": text.main(name),
    "versions.tf": text.versions(index % 40),
    "variables.tf": text.variables(app, environment),
  };
  for (let part = 0; part < (SERVICES[index % SERVICES.length] as number); part++) {
    // People copy files between stacks, and change about two in three.
    const label = (index + part) % 3 === 0 ? "main" : name;
    files[`service-${part}.tf`] = text.service(`service_${part}`, label, (index + part) % 7);
  }
  if (index % 4 === 0) files["workload.tf"] = text.workload(name);
  if (index % 5 === 0) files["shared.tf"] = text.localModule(shared);
  if (index % 10 === 3) {
    files["settings.tf"] = text.SETTINGS_READER;
    files["settings.yaml"] = `name: ${name}\nhosts: [${name}.example.internal]\n`;
    files["templates/nginx.conf.tftpl"] = text.TEMPLATE;
  }
  return files;
}
