import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../src/kube/connect.ts";
import { describeKeptState, keepState, keepStateOrWait, pushKeptState } from "../../src/run/recovery/kept-state.ts";
import { FOREIGN_STATE, startBackend } from "../reconcile/http-backend.ts";
import { afterFile, engineEnv, eventually, temporaryDirectory } from "../support/index.ts";
import { slowApply } from "./slow-apply.ts";
import { conditionOf, type Observed, Tenant } from "./tenant.ts";

const said = (object: Observed): string | undefined => conditionOf(object, "Ready")?.message;

test("a state that the backend did not take stays on disk, then in a Secret, and is pushed before the next plan", async () => {
  const tenant = await Tenant.create();
  const [backend, slow] = [await startBackend(), slowApply()];
  tenant.startController();
  await tenant.source("app", { "app/main.tf": backend.block + slow.module });
  await tenant.terraform("app", { path: "app", backendConfig: { disable: true } });
  await slow.begun();
  backend.down = true;
  const allowSecrets = await tenant.refuseSecrets();
  slow.finish();
  expect(said(await tenant.reaches("app", "RunnerFailed"))).toMatch(/only copy of the state is .*app\/errored.tfstate/);

  await allowSecrets();
  Object.assign(backend, { down: false, state: FOREIGN_STATE });
  expect(said(await tenant.reconcile("app"))).toMatch(
    /kept in Secret tfunsaved-app-\w+-0, .*\n.*the backend's state has changed since\n.*kubectl delete secret/,
  );
  expect(backend.state).toBe(FOREIGN_STATE);

  backend.state = "";
  expect(conditionOf(await tenant.reconcile("app"), "Ready")?.reason).toBe("TerraformPlannedNoChanges");
  expect(slow.count()).toBe(1);
  expect(backend).toMatchObject({ lock: "", state: expect.stringContaining('"slow"') });
  expect(await tenant.get("secrets?labelSelector=holdfast.dev/unsaved-state")).toMatchObject({ items: [] });
});

test("a pod waits until a large state fits in Secrets, which are pushed only whole and to the same backend", async () => {
  const tenant = await Tenant.create();
  const client = connect(engineEnv());
  afterFile(() => client.close());
  const owner = { namespace: tenant.namespace, name: "large", backend: "first" };
  const [file, state] = [join(temporaryDirectory(), "errored.tfstate"), randomBytes(1_200_000).toString("base64")];
  writeFileSync(file, state);
  const lines: string[] = [];
  const allowSecrets = await tenant.refuseSecrets();
  const keeping = keepStateOrWait(client, { owner, file }, { say: (line) => lines.push(line) });
  await eventually(() => expect(lines[0]).toContain(file));
  await allowSecrets();
  await keeping;

  const pushed: string[] = [];
  const push = async (text: string): Promise<boolean> => pushed.push(text) > 0;
  await expect(pushKeptState(client, { ...owner, backend: "second" }, push)).rejects.toThrow("backend has changed");
  const [lastPart = ""] = /tfunsaved-[\w-]+-1\b/.exec((await describeKeptState(client, owner)) ?? "") ?? [];
  await tenant.delete("secrets", lastPart);
  await expect(pushKeptState(client, owner, push)).rejects.toThrow("one whole state");

  await keepState(client, { owner, file });
  await pushKeptState(client, owner, push);
  expect(pushed.map((text) => text === state)).toEqual([true]);
  expect(await describeKeptState(client, owner)).toBeUndefined();
});
