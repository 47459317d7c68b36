import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Running, start } from "../../lab/program.ts";
import { connect } from "../../src/kube/connect.ts";
import { EmbeddedStore } from "../../src/ledger/embedded.ts";
import { KubernetesStore } from "../../src/ledger/kubernetes-store.ts";
import type { KubernetesAddress, Ledger, LedgerAddress } from "../../src/ledger/ledger.ts";
import { openLedger } from "../../src/ledger/open.ts";
import type { RunRecord } from "../../src/ledger/records.ts";
import type { Store } from "../../src/ledger/store.ts";
import { afterFile, createNamespace, kubectl, temporaryDirectory, uniqueName } from "../support/index.ts";
import { accountEnv } from "./service-account.ts";

export interface Subject<Address extends LedgerAddress = LedgerAddress> {
  address: Address;
  env: NodeJS.ProcessEnv;
  open(): Promise<Ledger>;
  /** What lies under the ledger, to write what only another machine would. */
  store: Store;
}

export async function embeddedSubject(): Promise<Subject<Extract<LedgerAddress, { kind: "embedded" }>>> {
  const file = join(temporaryDirectory(), "my fleet", "ledger.db");
  return subject({ kind: "embedded", file }, process.env, new EmbeddedStore(file));
}

let tenant: Promise<{ namespace: string; env: NodeJS.ProcessEnv }> | undefined;

/** A new ledger, reached with no more than the documented rights. Those of one test file share a namespace. */
export async function kubernetesSubject(name = uniqueName()): Promise<Subject<KubernetesAddress>> {
  tenant ??= createTenant();
  const { namespace, env } = await tenant;
  const address = { kind: "kubernetes", namespace, name } as const;
  return subject(address, env, new KubernetesStore(connect(env), address));
}

async function createTenant(): Promise<{ namespace: string; env: NodeJS.ProcessEnv }> {
  const namespace = await createNamespace("ledger");
  const create = (...args: string[]): Promise<string> => kubectl(["-n", namespace, "create", ...args]);
  await create("serviceaccount", "ci");
  await create("role", "ci", "--verb=get,list,create,update,patch,delete", "--resource=secrets,configmaps,leases");
  await create("rolebinding", "ci", "--role=ci", `--serviceaccount=${namespace}:ci`);
  return { namespace, env: { ...process.env, ...(await accountEnv(namespace, "ci")) } };
}

function subject<Address extends LedgerAddress>(
  address: Address,
  env: NodeJS.ProcessEnv,
  store: Store,
): Subject<Address> {
  const open = async (): Promise<Ledger> => {
    const ledger = await openLedger(address, env);
    afterFile(() => ledger.close());
    return ledger;
  };
  return { address, env, store, open };
}

/** Another process on this machine that uses the same ledger. See `other-process.ts`. */
export function otherProcess({ address, env }: Subject, action: string, prelude = ""): Running {
  const script = fileURLToPath(new URL("other-process.ts", import.meta.url));
  const command = [process.execPath, "--import", "tsx", script, action, JSON.stringify(address)];
  const running = start("/bin/sh", ["-c", `${prelude}\nexec "$@"`, "sh", ...command], { env });
  afterFile(() => running.child.kill("SIGKILL"));
  return running;
}

export function runOf(number: number, rest: Partial<RunRecord> = {}): RunRecord {
  return {
    id: `run-${String(number).padStart(4, "0")}`,
    stack: "stacks/app",
    intent: "apply",
    revision: { id: "1f0c" },
    startedAt: "2026-01-01T00:00:00.000Z",
    endedAt: "2026-01-01T00:00:05.000Z",
    outcome: "applied",
    reasons: ["main.tf changed"],
    ...rest,
  };
}
