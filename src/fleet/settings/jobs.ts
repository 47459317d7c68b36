import { z } from "zod";
import { duration } from "./duration.ts";

const labels = z.record(z.string(), z.string());

export const podTemplate = z.strictObject({
  metadata: z.strictObject({ labels: labels.optional(), annotations: labels.optional() }).optional(),
  spec: z
    .record(z.string(), z.unknown())
    .optional()
    .describe(
      "`image`, `imagePullPolicy`, `env`, `envFrom`, `resources`, `securityContext` and `volumeMounts` go to the container, and any other field to the pod.",
    ),
});

export const jobSettings = z
  .strictObject({
    image: z.string().min(1).optional().describe("An image with this version of `holdfast`, git and the engines."),
    serviceAccount: z
      .string()
      .min(1)
      .default("tf-runner")
      .describe("The pods' service account, in the ledger's namespace."),
    podTemplate: podTemplate
      .optional()
      .describe("Additions to each pod, in the shape of a `Terraform` resource's `runnerPodTemplate`."),
    startTimeout: duration.prefault("10m").describe("How long a pod may take to be scheduled and to start."),
  })
  .prefault({})
  .describe("How `--runner job` runs each stack as a Kubernetes Job. `parallelism` caps how many run at once.");
