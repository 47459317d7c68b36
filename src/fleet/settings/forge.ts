import { z } from "zod";
import { strings } from "./strings.ts";

export const forgeKind = z.enum(["gitea", "forgejo", "github", "gitlab"]);

export const forgeSettings = z
  .strictObject({
    kind: forgeKind.optional().describe("The forge that hosts the fleet. Known for github.com, gitlab.com and in CI."),
    url: z
      .url({ protocol: /^https?$/ })
      .optional()
      .describe("The forge's web address. By default it is taken from CI, or from the address that `serve` follows."),
    repository: z.string().min(1).optional().describe("`owner/name`, with the same default as `url`."),
    name: z
      .string()
      .regex(/^\w+(?:[./-]\w+)*$/, "expected words joined by . / or -")
      .max(100)
      .default("holdfast")
      .describe("Names the commit status and the comment. Give each fleet of one repository its own."),
    planForks: z.boolean().default(false).describe("Let `serve` plan pull requests from forks, by trusted authors."),
    trustedAuthors: strings
      .default([])
      .describe("Logins whose pull requests `serve` plans although they cannot push. `*` trusts everyone."),
  })
  .prefault({})
  .describe("Pull requests. The token comes from `HOLDFAST_FORGE_TOKEN`.");

export type ForgeSettings = z.output<typeof forgeSettings>;
