import { z } from "zod";

export const forgeKind = z.enum(["gitea", "forgejo", "github", "gitlab"]);

export const forgeSettings = z
  .strictObject({
    kind: forgeKind
      .optional()
      .describe("The forge that `serve` talks to. Known for github.com, gitlab.com and codeberg.org."),
    url: z
      .url({ protocol: /^https?$/ })
      .optional()
      .describe("The forge's web address. By default, the host of the repository that `serve` follows."),
    repository: z.string().min(1).optional().describe("`owner/name`. By default, the repository that `serve` follows."),
    name: z
      .string()
      .regex(/^\w+(?:[./-]\w+)*$/, "expected words joined by . / or -")
      .max(100)
      .default("holdfast")
      .describe("Names the commit status and the comment. Give each fleet of one repository its own."),
    planForks: z.boolean().default(false).describe("Plan pull requests from forks, by trusted authors."),
    trustedAuthors: z
      .array(z.string())
      .default([])
      .describe("Logins whose pull requests are planned although they cannot push. `*` trusts everyone."),
  })
  .prefault({})
  .describe("Pull requests. The token comes from `HOLDFAST_FORGE_TOKEN`.");

export type ForgeSettings = z.output<typeof forgeSettings>;
