import assert from "node:assert/strict";
import { enforcePolicy, readmitWorkloads } from "../../stand-ins/admission.ts";
import type { Scene } from "../stage.ts";

const NAMESPACES = ["servarr", "broker-sync"];

export const ndots: Scene = {
  title: "Admission stamps every pod",
  async play(stage) {
    stage.say(
      "A new admission policy (a stand-in for Kyverno) sets ndots=2 on pod templates. No plan with a workload\nin it will ever be clean again.",
    );
    await enforcePolicy(stage.lab.cluster, "inject-ndots", { namespaces: NAMESPACES });
    const workloads = await readmitWorkloads(stage.lab.cluster, NAMESPACES);
    await stage.show(["drift"], 2);

    const findings = await stage.findings();
    assert.equal(findings.length, workloads);
    for (const { cause, path } of findings) assert.match(`${cause} ${path}`, /^admission .*dns_config$/);
    stage.conclude(`${workloads} workloads differ from git, and each difference is traced to admission.`);
  },
};
