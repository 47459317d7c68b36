import { z } from "zod";

const share = z.number().min(0).max(1);

export const collapseSettings = z
  .strictObject({
    maxFileShare: share.default(0.5).describe("Hold a revision that drops more than this share of the files."),
    minFiles: z
      .int()
      .min(1)
      .default(10)
      .describe("Dropping fewer files than this is no collapse, whatever their share."),
    maxStackShare: share.default(0.3).describe("Hold a revision that drops more than this share of the stacks."),
    minStacks: z
      .int()
      .min(1)
      .default(3)
      .describe("Dropping fewer stacks than this is no collapse, whatever their share."),
    maxStacks: z
      .int()
      .min(0)
      .default(20)
      .describe("Hold a revision that drops more stacks than this, in a fleet of any size."),
  })
  .prefault({})
  .describe("When a revision holds the whole fleet. The values of the last good revision count, and moves do not.");
