import { expect, test } from "vitest";
import { Tenant } from "./tenant.ts";

test("stops an object whose outputs are its own variables, and runs it again once someone else changes them", async () => {
  const tenant = await Tenant.create();
  tenant.startController();
  await tenant.source("echo", {
    "main.tf": 'variable "text" { default = "" }\noutput "text" { value = "${var.text}x" }\n',
  });
  await tenant.terraform("echo", {
    varsFrom: [{ kind: "Secret", name: "echo-out", optional: true }],
    writeOutputsToSecret: { name: "echo-out" },
  });
  await tenant.reaches("echo", "ReconciliationLoop");
  expect(await tenant.secret("echo-out")).toEqual({ text: "xxxxxx" });

  await tenant.patch("secrets", "echo-out", { stringData: { text: "by hand " } });
  await expect.poll(async () => (await tenant.secret("echo-out"))?.text).toMatch(/^by hand x/);
});
