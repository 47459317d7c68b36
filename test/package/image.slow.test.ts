/** The chart, installed by Helm, with its pods run from the image that the Dockerfile builds. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFailed, test } from "vitest";
import { type GiteaUser, startGitea } from "../../lab/gitea.ts";
import type { Kubelet } from "../../lab/kubelet.ts";
import type { PodProcess } from "../../lab/kubelet-pod.ts";
import type { RunRecord } from "../../src/ledger/records.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { helm, installChart } from "../chart/install.ts";
import { Tenant } from "../controller/tenant.ts";
import { configMap } from "../drift/fixtures.ts";
import { BUILD_MS, runImage } from "../jobs/kubelet.ts";
import {
  afterFile,
  createNamespace,
  createRepository,
  eventually,
  type Files,
  freePort,
  kubectl,
  succeed,
  temporaryDirectory,
} from "../support/index.ts";

const TOKEN = "a-token-for-the-image-test";
const PASSPHRASE = "pass phrase";
const SSH_KEY = {
  volumes: [{ name: "ssh", secret: { secretName: "ssh", defaultMode: 0o400 } }],
  volumeMounts: [{ name: "ssh", mountPath: "/home/runner/.ssh" }],
};
const LOCAL = 'terraform {\n backend "local" {}\n}\n';

/** Its apply fails unless the engine's pod is as the manual says. The last check is that an orphan gets reaped. */
const POD_CHECKS = `resource "terraform_data" "pod" {
  provisioner "local-exec" {
    command = <<-END
      set -eux
      test "$(id -un):$(id -u):$(id -g)" = runner:65532:65532
      grep -q '^CapEff:.0*$' /proc/self/status
      touch /var/tmp/written 2>&1 | grep Read-only
      touch "$HOME/written" "$(mktemp)"
      node --version | grep ^v24
      orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
      timeout 60 sh -c "while [ -e /proc/$orphan ]; do sleep 0.1; done"
    END
  }
}
`;

let [controlled, served, withJobs] = ["", "", ""];
let tenant: Tenant;
let kubelet: Kubelet;
let owner: GiteaUser;
let ssh: { port: number; knownHosts: string; key: string; protectedKey: string };

beforeAll(async () => {
  tenant = await Tenant.create();
  [controlled, served, withJobs] = [tenant.namespace, await createNamespace("serve"), await createNamespace("serve")];
  await kubectl(["label", "namespace", controlled, served, withJobs, "pod-security.kubernetes.io/enforce=restricted"]);
  kubelet = await runImage([controlled, served, withJobs]);

  const directory = temporaryDirectory();
  const read = (name: string): string => readFileSync(join(directory, name), "utf8");
  for (const [name, passphrase] of Object.entries({ host: "", plain: "", protected: PASSPHRASE })) {
    await succeed("ssh-keygen", ["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", join(directory, name)]);
  }
  const port = await freePort();
  const gitea = await startGitea(join(directory, "gitea"), { ssh: { port, hostKey: join(directory, "host") } });
  afterFile(gitea.stop);
  owner = gitea.admin;
  for (const title of ["plain", "protected"])
    await owner.api("POST", "/user/keys", { title, key: read(`${title}.pub`) });
  const knownHosts = `[127.0.0.1]:${port} ${read("host.pub")}`;
  ssh = { port, knownHosts, key: read("plain"), protectedKey: read("protected") };
}, BUILD_MS);

async function publish(name: string, files: Files): Promise<{ url: string; push(changes: Files): void }> {
  const repository = await owner.createRepository(name);
  const local = createRepository();
  const push = (changes: Files): void => {
    local.commit(changes);
    local.git("push", "--quiet", owner.remote(repository), "main");
  };
  push(files);
  return { url: `ssh://git@127.0.0.1:${ssh.port}/${repository}.git`, push };
}

function createSecret(namespace: string, name: string, stringData: Record<string, string>): Promise<string> {
  const input = JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });
  return kubectl(["-n", namespace, "create", "-f-"], { input });
}

function podsIn(namespace: string): PodProcess[] {
  return kubelet.pods.filter(({ pod }) => pod.metadata.namespace === namespace);
}

/** Installs the chart and waits for its pod to pass the readiness probe. Gives its address. */
async function install(namespace: string, values: object): Promise<string> {
  onTestFailed(() =>
    console.error(
      podsIn(namespace)
        .slice(-3)
        .map((pod) => pod.log().slice(-3000))
        .join("\n\n"),
    ),
  );
  const listen = { host: "127.0.0.1", port: await freePort() };
  await installChart(namespace, { ...values, listen });
  await kubectl(["-n", namespace, "rollout", "status", "deployment/holdfast", "--timeout=200s"]);
  return `http://${listen.host}:${listen.port}`;
}

async function installDaemon(namespace: string, serve: object): Promise<string> {
  await createSecret(namespace, "access", { HOLDFAST_TOKEN: TOKEN });
  await createSecret(namespace, "ssh", { id_ed25519: ssh.key, known_hosts: ssh.knownHosts });
  return install(namespace, {
    mode: "serve",
    serve: { secret: "access", ...serve },
    extraArgs: ["--poll=2s"],
    ...SSH_KEY,
  });
}

async function get<T>(address: string, path: string): Promise<T> {
  return (await fetch(address + path, { headers: { authorization: `Bearer ${TOKEN}` } })).json() as Promise<T>;
}

function converged(address: string, ...paths: string[]): Promise<void> {
  return eventually(
    async () => {
      const { stacks } = await get<FleetStatus>(address, "/api/stacks");
      expect(stacks).toMatchObject(paths.map((path) => ({ path, state: "converged" })));
    },
    { interval: 500, timeout: 200_000 },
  );
}

const colorIn = (namespace: string): Promise<string> =>
  kubectl(["-n", namespace, "get", "configmap", "it", "-ojsonpath={.data.color}"]);

describe("from the image", () => {
  test("the controller fetches over SSH, and a Job applies an object as its service account", async () => {
    await install(controlled, { controller: { namespace: controlled }, extraArgs: ["--lease-duration=90s"] });
    const { url } = await publish("module", { "main.tf": configMap("it", controlled) + POD_CHECKS });
    const credentials = { identity: ssh.protectedKey, password: PASSPHRASE, known_hosts: ssh.knownHosts };
    await createSecret(controlled, "ssh", credentials);
    await tenant.gitRepository("app", { url, secretRef: { name: "ssh" } });
    await tenant.terraform("app");
    await tenant.reaches("app", "TerraformAppliedSucceed");
    expect(await colorIn(controlled)).toBe("blue");

    await helm(["uninstall", "holdfast", "--namespace", controlled]);
    await expect.poll(() => podsIn(controlled)[0]?.exitCode).toBe(0);
  });

  test("the daemon serves the dashboard, converges a fleet, and keeps its ledger and state through a restart and a kill", async () => {
    const plain = LOCAL + configMap("it", served) + POD_CHECKS;
    const fleet = await publish("fleet", {
      "plain/main.tf": plain,
      "unit/terragrunt.hcl": "inputs = { top = get_repo_root() }\n",
      "unit/main.tf": `variable "top" {}\nresource "terraform_data" "a" {\n input = var.top\n}\n${backendIn(served)}`,
    });
    const address = await installDaemon(served, { repo: fleet.url });
    await converged(address, "plain", "unit");
    expect(await colorIn(served)).toBe("blue");
    const [, script] = /<script[^>]* src="\.?(.+?)"/.exec(await (await fetch(address)).text()) ?? [];
    expect((await fetch(address + script)).headers.get("content-type")).toContain("javascript");

    await kubectl(["-n", served, "delete", "pods", "--all"]);
    expect(podsIn(served)[0]?.exitCode).toBe(0);
    await converged(address, "plain", "unit");

    // The next daemon has the same process id as this one, which leaves its lock on the volume.
    await podsIn(served)[1]?.kill();
    fleet.push({ "plain/main.tf": plain.replace("blue", "green") });
    await expect.poll(() => colorIn(served), { interval: 500 }).toBe("green");
    await converged(address, "plain", "unit");
    const { runs } = await get<{ runs: RunRecord[] }>(address, "/api/runs");
    const applied = runs.filter(({ outcome }) => outcome === "applied").map(({ stack }) => stack);
    expect(applied.sort()).toEqual(["plain", "plain", "unit"]);

    await helm(["uninstall", "holdfast", "--namespace", served]);
    expect(await kubectl(["-n", served, "get", "pvc,deployments", "-oname"])).toBe("persistentvolumeclaim/holdfast\n");
  });

  test("the daemon runs a stack as a Job, which fetches a module over SSH", async () => {
    const module = await publish("shared", { "main.tf": configMap("it", withJobs) + POD_CHECKS });
    const settings = { ledger: { kubernetes: { namespace: withJobs } }, jobs: { podTemplate: { spec: SSH_KEY } } };
    const fleet = await publish("jobs", {
      "holdfast.yaml": JSON.stringify(settings),
      "app/main.tf": `${backendIn(withJobs)}module "shared" {\n source = "git::${module.url}?ref=main"\n}\n`,
    });
    await converged(await installDaemon(withJobs, { repo: fleet.url, runner: "job" }), "app");
    expect(await colorIn(withJobs)).toBe("blue");
    expect(podsIn(withJobs)[1]?.log()).toContain("Apply complete!");
  });
});

function backendIn(namespace: string): string {
  return `terraform {\n backend "kubernetes" {\n namespace = "${namespace}"\n secret_suffix = "app"\n in_cluster_config = true\n }\n}\n`;
}
