import { describe, expect, it } from "vitest";
import type { Observed } from "../../src/notify/news.ts";
import { notify, RECEIVERS } from "../../src/notify/notify.ts";
import { notifySettings } from "../../src/notify/settings.ts";
import { freePort } from "../support/index.ts";
import { openInbox } from "./inbox.ts";

const settings = notifySettings.parse({ name: "homelab" });
const fleet: Observed = {
  revision: "a".repeat(40),
  stacks: [
    {
      path: "stacks/db",
      state: "held",
      reasons: ["the plan replaces pvc.data"],
      approval: "7c1e90ab",
      hold: { objections: [{ guard: "protected", reason: "the plan replaces pvc.data" }] },
    },
  ],
};

describe.each(RECEIVERS.map(({ variable }) => variable))("the receiver at %s", (variable) => {
  it("hears of a change once, even across a restart", async () => {
    const inbox = await openInbox();
    const env = { [variable]: `${inbox.url}/hook\n` };
    const { snapshot, errors } = await notify(settings, env, undefined, fleet);
    await notify(settings, env, JSON.parse(JSON.stringify(snapshot)), fleet);
    expect(errors).toEqual([]);
    expect(inbox.received).toEqual([
      { method: "POST", path: "/hook", body: expect.stringMatching(/homelab.*stacks\/db.*7c1e90ab/) },
    ]);
  });

  it("catches up after an outage, while the others hear nothing twice", async () => {
    const [down, up] = [await openInbox(), await openInbox()];
    const env = { ...Object.fromEntries(RECEIVERS.map((other) => [other.variable, up.url])), [variable]: down.url };
    down.status = 503;
    const first = await notify(settings, env, undefined, fleet);
    expect(first.errors).toEqual([`the address in ${variable} answered 503`]);
    down.status = 200;
    await notify(settings, env, first.snapshot, fleet);
    expect([down.received.length, up.received.length]).toEqual([1, RECEIVERS.length - 1]);
  });

  it("hears nothing twice, although a pipeline without its address has run in between", async () => {
    const [own, other] = [await openInbox(), await openInbox()];
    const others = Object.fromEntries(RECEIVERS.map((receiver) => [receiver.variable, other.url]));
    const first = await notify(settings, { [variable]: own.url }, undefined, fleet);
    const between = await notify(settings, { ...others, [variable]: undefined }, first.snapshot, fleet);
    await notify(settings, { [variable]: own.url }, between.snapshot, fleet);
    expect(own.received).toHaveLength(1);
  });

  it("is named by its variable in errors, never by its address", async () => {
    const errors = async (address: string): Promise<string[]> =>
      (await notify(settings, { [variable]: address }, undefined, fleet)).errors;
    expect(await errors(`http://127.0.0.1:${await freePort()}/secret`)).toEqual([
      `cannot reach the address in ${variable}: ECONNREFUSED`,
    ]);
    expect(await errors("hooks/secret")).toEqual([`${variable} is not an http or https URL`]);
  });

  it("gets the credentials in its address as basic authentication", async () => {
    const inbox = await openInbox();
    await notify(settings, { [variable]: inbox.url.replace("//", "//me:p%40ss@") }, undefined, fleet);
    expect(inbox.received[0]?.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  });
});

async function payload(variable: string, observed: Observed): Promise<{ text: string }> {
  const inbox = await openInbox();
  await notify(settings, { [variable]: inbox.url }, undefined, observed, { url: "https://holdfast.example.com" });
  return JSON.parse(inbox.received[0]?.body ?? "");
}

it("sends a plain webhook the changes as data", async () => {
  expect(await payload("HOLDFAST_NOTIFY_URL", fleet)).toEqual({
    version: 1,
    fleet: "homelab",
    revision: fleet.revision,
    url: "https://holdfast.example.com",
    changes: [
      {
        state: "held",
        cause: "the plan destroys a protected resource",
        stacks: [{ path: "stacks/db", reason: "the plan replaces pvc.data", approval: "7c1e90ab" }],
      },
    ],
  });
});

it("keeps mentions and links in a Slack message as text", async () => {
  const stacks = [{ path: "a` @channel\n<!here>", state: "failed", reasons: ["<https://example.com|x> & co"] }];
  expect((await payload("HOLDFAST_SLACK_URL", { revision: "r", stacks })).text.split("\n")).toEqual([
    "<https://holdfast.example.com|Holdfast>: `homelab` at `r`",
    "",
    "*1 stack failed*: `&lt;https://example.com|x&gt; &amp; co`",
    "• `a' @channel &lt;!here&gt;`",
  ]);
});

it("fits 2,000 failures into one Slack message", async () => {
  const stacks = Array.from({ length: 2000 }, (_, index) => ({
    path: `stacks/${index}`,
    state: "failed",
    reasons: [`error ${index % 200}`],
  }));
  const { text } = await payload("HOLDFAST_SLACK_URL", { revision: "r", stacks });
  expect(text.length).toBeLessThanOrEqual(4000);
  expect(text).toMatch(/10 stacks failed.*and 5 more.*and \d+ more causes$/s);
});
