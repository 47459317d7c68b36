import { Hono } from "hono";
import { z } from "zod";
import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Actions, AuditEntry, Reads, Stacks } from "../api-types.ts";
import type { Audit } from "../auth/audit.ts";
import { accountOf } from "../auth/tokens.ts";
import { RateLimit } from "../rate-limit.ts";
import type { Service } from "../service.ts";
import { type AuthEnv, signedIn } from "./auth.ts";
import { addressOf, enforceRateLimit, HttpError } from "./http-error.ts";
import { bodyOf, queryOf } from "./input.ts";

const name = z.string().min(1).max(1024);
const names = z.array(name).min(1).optional();
const limit = z.coerce.number().int().min(1).max(1000).optional();
const flag = z.stringbool({ truthy: ["", "true", "1"], falsy: ["false", "0"] }).optional();
const nothing = z.object({});
const paging = z.object({ limit, before: name.optional(), query: z.string().max(1024).optional() });

export function readRoutes(service: Service, audit: Audit): Hono<AuthEnv> {
  const app = new Hono<AuthEnv>();
  const read = <Route extends keyof Reads>(
    route: Route,
    schema: z.ZodType<Reads[Route]["query"]>,
    answer: (query: Reads[Route]["query"]) => Promise<Reads[Route]["answer"] | undefined>,
  ): void => {
    app.get(route, async (c) => {
      signedIn(c);
      const query = queryOf(c, schema);
      const found = await answer(query);
      if (found === undefined) throw new HttpError(404, `${Object.values(query).join(" ")} was not found`);
      return c.json<object>(found);
    });
  };
  read("/api/stacks", nothing, () => service.status());
  read("/api/fleet", nothing, async () => service.live.view());
  read("/api/stack", z.object({ path: name }), ({ path }) => service.stack(path));
  read("/api/runs", paging.extend({ stack: name.optional() }), (query) => service.runs({ limit: 50, ...query }));
  read("/api/run", z.object({ id: name, stack: name.optional() }), (query) => service.run(query));
  read("/api/resource", z.object({ address: name, stack: name.optional(), limit }), (query) =>
    service.resource({ limit: 50, ...query }),
  );
  read("/api/drift", nothing, () => service.drift());
  read("/api/drift/fix", z.object({ rules: z.string().optional() }), ({ rules }) =>
    service.driftFix(rules?.split(",").filter(Boolean)),
  );
  const words = z.string().max(1024).optional();
  const objectQuery = z
    .object({
      query: words,
      unmanaged: flag,
      stack: name.optional(),
      limit,
      offset: z.coerce.number().int().min(0).optional(),
    })
    .refine(({ stack, unmanaged }) => !(stack && unmanaged), {
      message: "no stack has unmanaged objects",
      path: ["stack"],
    });
  read("/api/objects", objectQuery, (query) => service.objects(query));
  read("/api/outside-inputs", z.object({ query: words, name: name.optional(), limit }), (query) =>
    service.outsideInputs({ limit: 100, ...query }),
  );
  read("/api/rollout", nothing, () => service.rollout());
  read("/api/holds/fix", z.object({ stack: name }), ({ stack }) => service.holdsFix(stack));
  read("/api/uses", z.object({ query: name }), ({ query }) => service.uses(query));
  const position = z.string().regex(/^\d{1,15}$/, "expected the `next` of an earlier answer");
  read("/api/audit", paging.extend({ before: position.optional(), approval: name.optional() }), (query) =>
    audit.page({ limit: 200, ...query }),
  );
  return app.get("/metrics", async (c) => {
    signedIn(c);
    const { contentType, text } = await service.metrics();
    return c.body(text, 200, { "Content-Type": contentType });
  });
}

export function actionRoutes(service: Service, audit: Audit): Hono<AuthEnv> {
  const app = new Hono<AuthEnv>();
  const actions = new RateLimit({ burst: 100, perMinute: 120 });
  const act = <Route extends keyof Actions>(
    route: Route,
    action: AuditEntry["action"],
    schema: z.ZodType<Actions[Route]["body"]>,
    perform: (body: Actions[Route]["body"], user: string) => Promise<Actions[Route]["answer"]>,
  ): void => {
    app.post(route, async (c) => {
      const { user, role } = signedIn(c);
      enforceRateLimit(c, actions, accountOf({ user, role }));
      const body = await bodyOf(c, schema);
      const entry = { user, action, ...subjectOf(body as object), address: addressOf(c) };
      const attempt = async (): Promise<Actions[Route]["answer"]> => {
        if (role !== "approver") throw new HttpError(403, "this needs the approver role");
        return perform(body, user);
      };
      const answer = await attempt().catch(async (error: unknown) => {
        const detail = error instanceof UserError ? error.message : "the request failed";
        await audit.record({ ...entry, outcome: "refused", detail });
        throw error;
      });
      const { approved, ...told }: Pick<AuditEntry, "approved"> = answer as object;
      await audit.record({ ...entry, outcome: "done", detail: Object.values(told).join(" "), approved });
      return c.json<object>(answer);
    });
  };
  const said = async (message: Promise<string>): Promise<{ message: string }> => ({ message: await message });
  const pauseBody = z
    .strictObject({ stack: name.optional(), stacks: names, reason: z.string().max(500).optional() })
    .refine(({ stack, stacks }) => stack ?? stacks, { message: "give stack or stacks", path: ["stack"] });
  const syncBody = z.strictObject({ stacks: names, force: z.boolean().optional() });
  const someStacks = z.strictObject({ stacks: names });

  act("/api/approve", "approve", z.strictObject({ id: name }), ({ id }, user) => service.approve(id, user));
  act("/api/sync", "sync", syncBody, (body, user) => said(service.sync(body, user)));
  act("/api/pause", "pause", pauseBody, (body, user) => said(service.pause(stacksIn(body), user, body.reason)));
  act("/api/resume", "resume", pauseBody, (body) => said(service.resume(stacksIn(body))));
  act("/api/drift/check", "drift-check", someStacks, ({ stacks }) => said(service.checkDrift(stacks)));
  act("/api/holds/pull-request", "pull-request", someStacks, ({ stacks }, user) => service.openHoldsFix(stacks, user));
  act("/api/restore/pull-request", "pull-request", nothing, (_body, user) => service.openRepair(user));
  const removed = z.strictObject({ stack: name });
  act("/api/destroy", "destroy", removed, ({ stack }, user) => said(service.destroy(stack, user)));
  act("/api/forget", "forget", removed, ({ stack }) => said(service.forget(stack)));
  act("/api/move", "move", removed.extend({ to: name }), ({ stack, to }) => said(service.move(stack, to)));
  act("/api/plan", "plan", z.strictObject({ stack: name }), ({ stack }) => said(service.plan(stack)));
  act("/api/apply", "apply", z.strictObject({ stack: name, run: name }), (body, user) =>
    said(service.apply(body, user)),
  );
  const findings = z.strictObject({ findings: z.array(z.strictObject({ stack: name, key: name })).min(1) });
  act("/api/drift/put-back", "put-back", findings, (body, user) => said(service.putBack(body, user)));
  const rules = z.strictObject({ rules: z.array(name).optional() });
  act("/api/drift/pull-request", "pull-request", rules, (body, user) => service.openDriftFix(body.rules, user));
  act("/api/keep/pull-request", "pull-request", someStacks.extend({ group: name.optional() }), (body, user) =>
    service.openKeep(body, user),
  );
  return app;
}

function stacksIn({ stack, stacks = [] }: Stacks): string[] {
  return stack === undefined ? stacks : [stack, ...stacks];
}

/** What an action is about and why, for the audit trail. */
function subjectOf({ reason, ...rest }: { reason?: string }): Pick<AuditEntry, "target" | "reason"> {
  const parts = Object.values(rest).flat();
  const words = [...new Set(parts.map((part) => (isObject(part) ? part.stack : part)))];
  return { target: words.filter((word) => typeof word === "string").join(" ") || undefined, reason };
}
