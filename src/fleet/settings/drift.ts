import { z } from "zod";
import { duration } from "./duration.ts";
import { strings } from "./strings.ts";

export const driftSettings = z
  .strictObject({
    manualManagers: strings
      .default([])
      .describe("Globs of field managers that stand for a person, besides kubectl, k9s, Lens and Headlamp."),
    stateOnly: strings
      .default([])
      .describe("Globs of resource types that cannot drift, such as `random_*`. They do not force `drift` to plan."),
    recheck: z
      .union([z.literal(false), duration])
      .prefault("24h")
      .describe(
        "`sync` checks a stack with unchecked inputs for drift once its last plan is this old. `false` for never.",
      ),
    healWindow: duration
      .prefault("48h")
      .describe("An edit that returns within this time of being healed is reported and left alone."),
  })
  .prefault({});

export type DriftSettings = z.output<typeof driftSettings>;
