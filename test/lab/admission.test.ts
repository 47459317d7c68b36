import { expect, test } from "vitest";
import { enforcePolicy, GOLDILOCKS_LABEL } from "../../lab/stand-ins/admission.ts";
import { api, createNamespace, kubectl, lab, uniqueName } from "../support/index.ts";

async function ndotsOf(kind: "deployment" | "cronjob", namespace: string): Promise<string> {
  const schedule = kind === "cronjob" ? ["--schedule=0 0 1 1 *"] : [];
  const output = "--output=jsonpath={..dnsConfig.options[0].value}";
  return kubectl(["create", kind, "a", "--image=a", ...schedule, "-n", namespace, "--dry-run=server", output]);
}

test("stamps ndots on pod templates in the namespaces that opt in, until it is switched off", async () => {
  const [inside, outside] = [await createNamespace(), await createNamespace()];
  const lift = await enforcePolicy(lab.cluster, "inject-ndots", { namespaces: [inside] });
  expect(await ndotsOf("deployment", inside)).toBe("2");
  expect(await ndotsOf("cronjob", inside)).toBe("2");
  expect(await ndotsOf("deployment", outside)).toBe("");
  await lift();
  expect(await ndotsOf("deployment", inside)).toBe("");
});

test("a create-only policy labels a new namespace, and lets an update remove the label", async () => {
  const name = uniqueName();
  await enforcePolicy(lab.cluster, "goldilocks-label", { namespaces: [name], createOnly: true });
  const created = await api("/api/v1/namespaces", { method: "POST", body: { metadata: { name } } });
  expect(created.metadata.labels).toHaveProperty([GOLDILOCKS_LABEL], "off");
  const body = { metadata: { labels: { [GOLDILOCKS_LABEL]: null } } };
  const updated = await api(`/api/v1/namespaces/${name}`, { method: "PATCH", body });
  expect(updated.metadata.labels).not.toHaveProperty([GOLDILOCKS_LABEL]);
});
